// A test that starts a runtime and an agent, prints where they are, and never cleans up.

import { Conversation } from "@alwith/api"
import { startTestRuntime } from "@alwith/api/testing"

const runtime = await startTestRuntime({ binary: process.argv[2] })
const chat = await Conversation.open(runtime.port, { launch: runtime.launch })
await chat.wake()
// Unlike a scripted agent, this one does not notice that the test is gone.
await runtime.port.start("other", { engine: "demo" })
console.log(JSON.stringify({ pid: runtime.pid }))
