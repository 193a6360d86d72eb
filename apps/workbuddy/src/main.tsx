/** Connects to the runtime and draws the window. */

import "@fontsource-variable/inter"
import "@fontsource-variable/jetbrains-mono"
import "./parts/base.css"
import "./parts/panels.css"
import "./shell/shell.css"
import "./shell/sidebar.css"
import "./start/start.css"
import "./transcript/transcript.css"
import "./text/text.css"
import "./composer/composer.css"
import { ConversationList } from "@alwith/api"
import { createRoot } from "react-dom/client"
import { Port } from "./chat"
import { ignoreSecondClicks } from "./parts/double-click"
import { connect } from "./platform"
import { App } from "./shell/App"
import { Locked } from "./shell/Connection"
import { language } from "./words"

document.documentElement.lang = language
ignoreSecondClicks()
const port = await connect()
const root = createRoot(document.getElementById("root") as HTMLElement)
root.render(
  port ? (
    <Port value={port}>
      <App list={new ConversationList(port, { pageSize: 100 })} />
    </Port>
  ) : (
    <Locked />
  ),
)
