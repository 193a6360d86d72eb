// What the stage agent plays. A scene gets the stage and the groups of its pattern.

import { randomUUID } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"

export const HOSTILE = `<img src=x onerror="document.title='pwned'">`

const text = (text) => ({ type: "text", text })
const forever = ({ signal }) => sleep(3_600_000, null, { signal })
const base64 = (text) => Buffer.from(text).toString("base64")

function tool({ send }, kind, title, fields) {
  const toolCallId = randomUUID()
  send("tool_call_update", { toolCallId, kind, title, status: "completed", ...fields })
  return toolCallId
}

function terminal({ send }, command, output, exitCode = 0) {
  const terminalId = randomUUID()
  send("terminal_update", { terminalId, command, output: { data: base64(output) }, exitStatus: { exitCode } })
  return [{ type: "terminal", terminalId }]
}

function diff(path, hunk) {
  const patch = { format: "git_patch", text: `--- ${path}\n+++ ${path}\n${hunk}` }
  return [{ type: "diff", changes: [{ operation: "modify", path }], patch }]
}

function plan({ send }, done, steps) {
  const status = (index) => (index < done ? "completed" : index === done ? "in_progress" : "pending")
  const entries = steps.map((content, index) => ({ content, priority: "medium", status: status(index) }))
  send("plan_update", { plan: { type: "items", planId: "plan", entries } })
}

const OPTIONS = [
  { optionId: "once", name: "Allow once", kind: "allow_once" },
  { optionId: "always", name: "Always allow", kind: "allow_always" },
  { optionId: "no", name: "Reject", kind: "reject_once" },
]

const HUNK = `@@ -18,4 +18,5 @@
   } catch (error) {
     if (attempt === limit) throw error
-    await sleep(100)
+    const ceiling = Math.min(100 * 2 ** attempt, 5_000)
+    await sleep(Math.random() * ceiling)
   }
`

const PASSED = ` \x1b[32m✓\x1b[0m src/retry.test.ts \x1b[2m(6 tests)\x1b[0m \x1b[33m41ms\x1b[0m
 \x1b[32m✓\x1b[0m src/upload.test.ts \x1b[2m(11 tests)\x1b[0m \x1b[33m208ms\x1b[0m

 Tests  \x1b[1m\x1b[32m17 passed\x1b[0m (17)`

const ANSWER = `## What changed

Retries now **back off**, with full jitter, so clients no longer return in step. See [the pattern](https://example.com/backoff).

| Attempt | Waits up to |
|---|---|
| 1 | 200 ms |
| 6 | 5 s |

\`\`\`ts
// The limit stays where it was.
const file = await retry(() => upload("report.pdf"), { limit: 8 })
\`\`\`

- \`retry\` keeps its signature
- A failure after the last attempt is thrown as before

`

async function backoff(stage) {
  const steps = ["Find where uploads are retried", "Back off exponentially, with jitter", "Run the tests"]
  stage.send("session_info_update", { title: "Back off when uploads fail" })
  stage.send("usage_update", { used: 46_000, size: 200_000, cost: { amount: 0.18, currency: "USD" } })
  stage.send("agent_thought_chunk", { messageId: randomUUID(), content: text("A fixed delay would explain it.") })
  plan(stage, 2, steps)
  stage.say("Every client retries after exactly 100 ms, so they all return at once. I'll spread them out in `retry()`.")
  tool(stage, "edit", "Edit src/retry.ts", { content: diff("src/retry.ts", HUNK) })
  const toolCallId = tool(stage, "execute", "npm test", { status: "pending", rawInput: { command: "npm test" } })
  const subject = { type: "tool_call", toolCall: { toolCallId } }
  const { outcome } = await stage.ask("session/request_permission", {
    title: "Run the tests?",
    subject,
    options: OPTIONS,
  })
  if (outcome.optionId === "no") return stage.say("I left the tests alone.")
  stage.send("tool_call_update", { toolCallId, status: "completed", content: terminal(stage, "npm test", PASSED) })
  plan(stage, 3, steps)
  stage.say(ANSWER)
}

async function delegate(stage) {
  const sessionId = randomUUID()
  stage.say("I'll have a subagent go through the lockfile while I check the build.")
  stage.send("subagent_update", { sessionId, title: "Look for outdated packages", state: { state: "running" } })
  const child = stage.child(sessionId)
  tool(child, "read", "Read package-lock.json", { rawInput: { path: "package-lock.json" } })
  child.say("Two packages are a major version behind.")
  tool(child, "fetch", "Fetch the changelogs", { status: "in_progress" })
  const output = "src/upload.ts:14 - \x1b[31merror\x1b[0m TS2554: Expected 2 arguments, but got 1."
  tool(stage, "execute", "npm run build", { status: "failed", content: terminal(stage, "npm run build", output, 2) })
  await forever(stage).finally(() =>
    stage.send("subagent_update", { sessionId, state: { state: "idle", stopReason: "cancelled" } }),
  )
}

async function script(stage) {
  const command = "echo cleaning # tidy up\nrm -r build"
  const toolCallId = tool(stage, "execute", command, { status: "pending", rawInput: { command } })
  const subject = { type: "tool_call", toolCall: { toolCallId } }
  await stage.ask("session/request_permission", { title: command, subject, options: OPTIONS })
}

async function questionnaire(stage) {
  const oneOf = [
    { const: "minor", title: "Minor", description: "New features, nothing breaks" },
    { const: "patch", title: "Patch", description: "Fixes only" },
  ]
  const properties = {
    kind: { type: "string", title: "Kind of release", oneOf },
    name: { type: "string", title: "Name", description: "It heads the changelog." },
    targets: { type: "array", title: "Publish to", minItems: 1, items: { type: "string", enum: ["npm", "crates"] } },
    days: { type: "integer", title: "Days as a preview", minimum: 0, default: 3 },
    announce: { type: "boolean", title: "Announce it", default: true },
  }
  const requestedSchema = { type: "object", properties, required: ["kind", "targets"] }
  const answer = await stage.ask("elicitation/create", {
    mode: "form",
    message: "How should I release it?",
    requestedSchema,
  })
  stage.say(`\`${JSON.stringify(answer)}\``)
}

async function hostile(stage) {
  const link = "javascript:document.title='pwned'"
  stage.send("session_info_update", { title: HOSTILE })
  stage.say(
    `${HOSTILE}\n\nInline ${HOSTILE} [a link](${link}) [another](\tJaVa&#x73;cript:1) <${link}> ![a picture](/leak.png)`,
  )
  stage.say(`\`\`\`html\n${HOSTILE}\n\`\`\``)
  stage.send("agent_message_chunk", { messageId: "link", content: { type: "resource_link", name: HOSTILE, uri: link } })
  tool(stage, "edit", HOSTILE, { content: diff(HOSTILE, `@@ -0,0 +1 @@\n+${HOSTILE}\n`) })
  const output = `\x1b]0;pwned\x07\x1b[2J\x1b]8;;${link}\x1b\\printed\x1b]8;;\x1b\\ \x1b[31m${HOSTILE}\x1b[0m`
  tool(stage, "execute", "cat", { content: terminal(stage, "cat", output) })
  stage.send("plan_update", {
    plan: { type: "items", planId: "plan", entries: [{ content: { not: "text" }, status: 7 }] },
  })
  const options = [{ optionId: "once", name: HOSTILE, kind: "allow_once" }]
  await stage.ask("session/request_permission", { title: HOSTILE, description: `[a link](${link})`, options })
  await stage.ask("elicitation/create", { mode: "url", elicitationId: "e", message: "Go here", url: link })
}

/** Streams Markdown in chunks of a few characters, `rate` a second. */
async function stream(stage, chunks, rate) {
  const pieces = ANSWER.match(/.{1,5}/gs)
  const messageId = randomUUID()
  const start = performance.now()
  for (let sent = 0; sent < chunks; sent++) {
    while (sent > ((performance.now() - start) * rate) / 1000) await sleep(1, null, { signal: stage.signal })
    stage.say(pieces[sent % pieces.length], messageId)
  }
  stage.say("The stream has ended.")
}

/** An ordinary turn: a thought, a command, an edit and an answer. */
function routine(stage, number) {
  stage.send("agent_thought_chunk", { messageId: randomUUID(), content: text("The usual.") })
  tool(stage, "execute", "npm test", { content: terminal(stage, "npm test", PASSED) })
  tool(stage, "edit", "Edit src/retry.ts", { content: diff("src/retry.ts", HUNK) })
  const messageId = randomUUID()
  for (const piece of ANSWER.match(/.{1,20}/gs)) stage.say(piece, messageId)
  stage.say(`That was turn ${number}.`, messageId)
}

function burst(stage, count) {
  const messageId = randomUUID()
  for (let number = 0; number < count; number++) stage.say(`${number}${number % 100 === 99 ? "\n\n" : " "}`, messageId)
}

function crash(stage) {
  stage.say("Reading the heap dump…")
  console.error("FATAL ERROR: Reached heap limit")
  process.exit(134)
}

export const scenes = [
  [/^Uploads/, backoff],
  [/^Audit/, delegate],
  [/^Clean/, script],
  [/^Prepare/, questionnaire],
  [/^Profile/, crash],
  [/^Translate/, () => Promise.reject(new Error("The model is overloaded (529)."))],
  [/^hostile/, hostile],
  [/^stream (\d+) (\d+)/, stream],
  [/^burst (\d+)/, burst],
  [/^turn (\d+)/, routine],
]
