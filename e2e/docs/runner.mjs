// Runs one compiled sample with its free names, which project.ts declares.

import { readFileSync } from "node:fs"
import { pathToFileURL } from "node:url"
import { Conversation, WebSocketRuntimeClient } from "@alwith/api"

const [file, json] = process.argv.slice(2)
const given = JSON.parse(json)
const connect = () => new WebSocketRuntimeClient(given.url, given.token)
const launch = { engine: "demo", cwd: given.cwd }

/** A session of another connection, whose first turn waits on a permission request. */
async function waitingSession() {
  const chat = await Conversation.start(connect(), launch)
  chat.prompt("What is in this directory?")
  await new Promise((resolve) => chat.subscribe(({ pending }) => pending.length > 0 && resolve()))
  return chat.sessionId
}

const sessionId = /\bsessionId\b/.test(readFileSync(file, "utf8")) ? await waitingSession() : undefined
Object.assign(globalThis, given, { port: connect(), launch, sessionId, draw() {} })
await import(pathToFileURL(file))
// A round trip gives what the sample left running the time to fail.
await connect().ping()
process.stdout.write("", () => process.exit())
