import { WebSocketRuntimeClient } from "@alwith/api/runtime"
import { turn } from "./turn.mjs"

const port = new WebSocketRuntimeClient(process.argv[2], process.argv[3])
console.log(await turn(port, process.cwd()))
port.close()
