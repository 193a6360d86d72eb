// An HTTP server that gives tasks to a coding agent. It stores nothing: the runtime keeps every task and answer.

import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { describeError, reasonOf } from "@alwith/api"
import { connect } from "@alwith/api/node"

const { BOT_ENGINE = "claude", BOT_HOST, BOT_PORT = 8080, BOT_TIMEOUT_MS = 600_000 } = process.env
const timeoutMs = Number(BOT_TIMEOUT_MS)
if (!Number.isInteger(timeoutMs) || timeoutMs < 1) throw new Error("BOT_TIMEOUT_MS must be a whole number above 0")
const launch = { engine: BOT_ENGINE, cwd: process.cwd() }
const rules = [
  { kind: "read", paths: "cwd", then: "allow" },
  { kind: "edit", paths: "cwd", then: "allow" },
  { kind: "execute", command: "npm test", then: "allow" },
  { then: "deny" },
]
// In their own default modes these two act without asking, and so pass the rules by.
const options = { claude: { mode: "default" }, codex: { mode: "read-only" } }[BOT_ENGINE]
const settings = { launch, rules, options, worktree: {}, labels: { app: "issue-bot" } }
const port = await connect({ giveUpAfterMs: Infinity })

async function send(key, id, request) {
  const size = Number(request.headers["content-length"])
  if (Number.isNaN(size)) return [411, { error: "give a Content-Length" }]
  if (size > 1_000_000) return [413, { error: "the body may have at most 1,000,000 bytes" }]
  const body = await json(request).catch(() => null)
  if (typeof body?.prompt !== "string" || !body.prompt.trim()) return [400, { error: 'send JSON with a "prompt"' }]
  const { conversationId, worktree } = await port.conversationOpen({ key, ...settings })
  await port.conversationSend({ conversationId, id, prompt: body.prompt, timeoutMs })
  return [202, { conversationId, branch: worktree.branch, folder: worktree.path }]
}

async function read(key, turnId, wait) {
  const { conversationId } = await port.conversationOpen({ key }) // without a launch, it only finds
  const { state, text, cost, error, files, filesNote } = await port.conversationTurn({ conversationId, turnId, wait })
  const changes = files && (await changesOf({ conversationId, turnId }))
  const remarks = { note: filesNote ?? undefined, error: error ? describeError(error) : undefined }
  return [200, { state, text, cost, changes, ...remarks }]
}

async function changesOf(turn) {
  const { files } = await port.conversationChanges(turn)
  for (const file of files.slice(0, 100)) file.patch = (await port.conversationDiff({ ...turn, path: file.path })).patch
  return files
}

async function route(request) {
  if (request.headers.origin) return [403, { error: "web pages may not use this server" }]
  const [, task, id, wait] = /^\/tasks\/([\w-]{1,100})\/([\w-]{1,100})(\?wait)?$/.exec(request.url) ?? []
  if (!task) return [404, { error: "use /tasks/TASK/MESSAGE, each with 1 to 100 letters, digits, _ or -" }]
  if (request.method === "POST") return send(`issue-bot/${task}`, id, request)
  if (request.method === "GET") return read(`issue-bot/${task}`, id, Boolean(wait))
  return [405, { error: "use POST or GET" }]
}

function explain(error) {
  const reason = reasonOf(error)
  if (reason === "no_conversation" || reason === "no_turn") return [404, { error: "there is no such message" }]
  return [reason === "id_in_use" ? 409 : 500, { error: describeError(error) }]
}

const server = createServer(async (request, response) => {
  const [status, body] = await route(request).catch(explain)
  response.writeHead(status, { "content-type": "application/json", allow: "GET, POST" })
  response.end(`${JSON.stringify(body)}\n`)
})
server.listen(Number(BOT_PORT), BOT_HOST || "127.0.0.1", () => console.log(`port ${server.address().port}`))
