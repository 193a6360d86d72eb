// An ACP v2 agent that plays fixed scenes, to put WorkBuddy in states that no real agent reaches on demand.
// The first scene in scenes/ whose pattern matches the prompt is played. With --login it asks for one, once in each folder.
// A file in its folder, such as `.refuses-resume` or `.no-images`, takes an ability away.

import { randomUUID } from "node:crypto"
import { existsSync, readdirSync, writeFileSync } from "node:fs"
import { createInterface } from "node:readline"

const files = readdirSync(new URL("scenes", import.meta.url))
const scenes = (await Promise.all(files.map((file) => import(`./scenes/${file}`)))).flatMap((file) => file.scenes)
scenes.push([/^(.*)/s, (stage, prompt) => stage.say(`You said: ${prompt}`)])

const write = (frame) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`)
const update = (sessionId, sessionUpdate, fields) =>
  write({ method: "session/update", params: { sessionId, update: { sessionUpdate, ...fields } } })

const select = (configId, name, ...names) => ({
  configId,
  name,
  category: configId,
  type: "select",
  currentValue: names[0],
  options: names.map((value) => ({ value, name: value })),
})
const configOptions = [select("mode", "Mode", "Ask first", "Plan", "Auto"), select("model", "Model", "Large", "Small")]
const availableCommands = Object.entries({
  review: "Review the uncommitted changes",
  compact: "Shorten the conversation to free up context",
  init: "Write a guide to this project for agents",
}).map(([name, description]) => ({ type: "command", name, description }))

const answers = new Map()
const turns = new Map()
let loggedIn = !process.argv.includes("--login") || existsSync(".logged-in")

/** What a scene acts with. */
function stage(sessionId, signal) {
  const send = (kind, fields) => update(sessionId, kind, fields)
  return {
    signal,
    send,
    child: (id) => stage(id, signal),
    say: (text, messageId = randomUUID()) =>
      send("agent_message_chunk", { messageId, content: { type: "text", text } }),
    async ask(method, params) {
      const id = randomUUID()
      send("state_update", { state: "requires_action" })
      write({ id, method, params: { sessionId, ...params } })
      const result = await new Promise((resolve) => answers.set(id, resolve))
      signal.throwIfAborted()
      send("state_update", { state: "running" })
      return result
    },
  }
}

async function play(id, { sessionId, prompt }) {
  const turn = new AbortController()
  turns.set(sessionId, turn)
  const messageId = randomUUID()
  update(sessionId, "user_message", { messageId, content: prompt })
  write({ id, result: { messageId } })
  update(sessionId, "state_update", { state: "running" })
  const text = prompt.map((block) => block.text ?? `[${block.type}]`).join(" ")
  const [pattern, scene] = scenes.find(([pattern]) => pattern.test(text))
  let end = { stopReason: "end_turn" }
  try {
    await scene(stage(sessionId, turn.signal), ...pattern.exec(text).slice(1))
  } catch ({ message }) {
    end = turn.signal.aborted ? { stopReason: "cancelled" } : { stopReason: "error", error: { code: -32603, message } }
  }
  update(sessionId, "state_update", { state: "idle", ...end })
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line)
  if (!method) answers.get(id)?.(result)
  else if (existsSync(`.refuses-${method.split("/").at(-1)}`))
    write({ id, error: { code: -32602, message: "Refused" } })
  else if (method === "initialize") {
    const authMethods = [{ type: "agent", methodId: "browser", name: "Log in with a browser" }]
    const capabilities = { session: { prompt: existsSync(".no-images") ? {} : { image: {} } } }
    write({ id, result: { protocolVersion: 2, info: { name: "stage", version: "1" }, capabilities, authMethods } })
  } else if (method === "auth/login") {
    loggedIn = true
    writeFileSync(".logged-in", "")
    write({ id, result: {} })
  } else if (method === "session/new" || method === "session/resume") {
    const sessionId = params.sessionId ?? randomUUID()
    write(
      loggedIn
        ? { id, result: { sessionId, configOptions } }
        : { id, error: { code: -32000, message: "Authentication required" } },
    )
    if (loggedIn) update(sessionId, "available_commands_update", { availableCommands })
  } else if (method === "session/set_config_option") {
    configOptions.find((option) => option.configId === params.configId).currentValue = params.value
    write({ id, result: { configOptions } })
  } else if (method === "session/prompt") play(id, params)
  else if (method === "session/cancel") turns.get(params.sessionId)?.abort()
  else if (id !== undefined) write({ id, error: { code: -32601, message: "Method not found" } })
}
