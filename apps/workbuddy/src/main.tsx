import "@fontsource-variable/inter"
import "@fontsource-variable/jetbrains-mono"
import "./styles/base.css"
import "./styles/shell.css"
import "./styles/transcript.css"
import "./styles/text.css"
import "./styles/dock.css"
import { createRoot } from "react-dom/client"
import { App } from "./App"
import { Locked } from "./Connection"
import { Conversations } from "./conversations"
import { connect } from "./platform"

const port = connect()
const root = createRoot(document.getElementById("root") as HTMLElement)
root.render(port ? <App conversations={new Conversations(port)} /> : <Locked />)
