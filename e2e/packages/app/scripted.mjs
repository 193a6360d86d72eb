import { existsSync } from "node:fs"
import { Conversation } from "@alwith/api"
import { startTestRuntime } from "@alwith/api/testing"

const runtime = await startTestRuntime({ agents: { mine: ({ prompt, history }) => `${prompt} ${history.length}` } })
const chat = await Conversation.open(runtime.port, { launch: runtime.launch })
const first = await (await chat.send("你好")).result
await runtime.restart()
const second = await (await chat.send("你好")).result
await runtime.kill()
await runtime.close()
console.log([first.text, second.text, existsSync(runtime.cwd) ? "still there" : "cleared away"].join(", "))
