// Scenes for how turns are drawn, and for keeping the reader's place.

import { randomBytes, randomUUID } from "node:crypto"
import { existsSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { crc32, deflateSync } from "node:zlib"

const text = (text) => ({ type: "text", text })
const content = (block) => [{ type: "content", content: block }]
const base64 = (text) => Buffer.from(text).toString("base64")
const lines = (from, to) => Array.from({ length: to - from }, (_, at) => `line ${from + at} of the output\n`).join("")

function tool({ send }, kind, title, fields) {
  send("tool_call_update", { toolCallId: randomUUID(), kind, title, status: "completed", ...fields })
}

function run(stage, title, output, exitStatus, rawInput) {
  const terminalId = randomUUID()
  stage.send("terminal_update", { terminalId, output: { data: base64(output) }, exitStatus })
  tool(stage, "execute", title, { rawInput, content: [{ type: "terminal", terminalId }] })
  return terminalId
}

/** The test lets a scene go on by making this file. */
async function cue({ signal }, file) {
  while (!existsSync(file)) await sleep(20, null, { signal })
}

function tools(stage) {
  stage.say("Before the tools.")
  const source = "# setup\ndef __init__(self):\n    pass"
  tool(stage, "read", "Read setup.py", { rawInput: { path: "setup.py", limit: 77 }, content: content(text(source)) })
  const printed =
    "\x1b(Bab\bc\n10%\x1b[2K\x1b[1G50%\x1b[2K\x1b[1G100%\n\x1b[38;5;208morange\x1b[999999999b\x1b[999999999S\x1b[0m\n"
  run(stage, "Clean up", printed, { exitCode: 3 }, { command: ["rm", "-r", "my old build"] })
  run(stage, "Serve", "", { signal: "SIGKILL" }, { command: "npm start" })
  const long = `${"a-folder-with-a-long-name/".repeat(6)}second.ts`
  const patch = (path, line) => `--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-old\n+${line}\n`
  const changes = ["first.ts", long].map((path) => ({ operation: "modify", path: `/project/${path}` }))
  const both = { format: "git_patch", text: patch(long, "two") + patch("first.ts", "one") }
  tool(stage, "edit", "Edit two files", { content: [{ type: "diff", changes, patch: both }] })
  stage.send("plan_update", { plan: { type: "file", planId: "file", uri: "file:///project/PLAN.md" } })
  const entries = ["completed", "cancelled", "pending"].map((status) => ({ content: status, priority: "low", status }))
  stage.send("plan_update", { plan: { type: "items", planId: "items", entries } })
  stage.say("After the tools.")
}

const MARKDOWN = `0. zero
1. one

It takes 3~5 s, then 7~9 s.
A second line, with [a link](https://example.com/?a=1&amp;b=2).

| Cell |
|---|
| up<br>down |

- A recipe:

  \`\`\`make
  all:
  \techo hi
  \`\`\`

`

/** Says the same in chunks and whole. */
async function markdown(stage) {
  const messageId = randomUUID()
  for (const piece of MARKDOWN.repeat(6).match(/.{1,23}/gs)) {
    stage.send("agent_message_chunk", { messageId, content: { ...text(piece), annotations: { priority: 1 } } })
    await sleep(10)
  }
  stage.say(MARKDOWN.repeat(6))
  stage.say("A claim.[^1]\n\n[^1]: Its source.")
}

/** A grey PNG. Noise does not compress, so the file is as large as the picture. */
function png(width, height) {
  const chunk = (name, data) => {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(name), data, Buffer.alloc(4)])
    bytes.writeUInt32BE(data.length)
    bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4)
    return bytes
  }
  const header = Buffer.from([0, 0, width >> 8, width & 255, 0, 0, height >> 8, height & 255, 8, 0, 0, 0, 0])
  const rows = randomBytes((width + 1) * height)
  for (let row = 0; row < height; row++) rows[row * (width + 1)] = 0
  const chunks = [chunk("IHDR", header), chunk("IDAT", deflateSync(rows)), chunk("IEND", Buffer.alloc(0))]
  return Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...chunks]).toString("base64")
}

function large(stage) {
  const image = { type: "image", mimeType: "image/png", data: png(400, 3000) }
  stage.send("agent_message_chunk", { messageId: randomUUID(), content: image })
  stage.say("A paragraph.\n\n".repeat(60))
  tool(stage, "read", "Read the log", { content: content(text(lines(0, 20_000))) })
}

async function growing(stage, file) {
  const sessionId = randomUUID()
  stage.send("subagent_update", { sessionId, title: "Helper", state: { state: "running" } })
  stage.child(sessionId).say(Array.from({ length: 40 }, (_, at) => `Finding ${at}.`).join("\n\n"))
  const terminalId = run(stage, "Build", lines(0, 2000))
  await cue(stage, file)
  stage.send("terminal_output_chunk", { terminalId, data: base64(lines(2000, 3000)) })
  stage.send("subagent_update", { sessionId, state: { state: "idle", stopReason: "end_turn" } })
}

function thought(stage) {
  stage.say("A paragraph.\n\n".repeat(30))
  stage.send("agent_thought_chunk", { messageId: randomUUID(), content: text("A doubt.\n\n".repeat(40)) })
  stage.say("Decided.")
}

export const scenes = [
  [/^Draw tools/, tools],
  [/^Draw Markdown/, markdown],
  [/^Draw large things/, large],
  [/^Draw growth until (.*)/, growing],
  [/^Draw a thought/, thought],
]
