import { ProcessRuntimeClient } from "@alwith/api/node"
import { turn } from "./turn.mjs"

const port = new ProcessRuntimeClient()
console.log(await turn(port, process.cwd()))
await port.close()
