// examples/permission-policy, loaded by a real runtime.

import { existsSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { Conversation, type WebSocketRuntimeClient } from "@alwith/api"
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest"
import { REAL_AGENTS, Rig, ROOT, replyOf, until, untilSnapshot } from "../harness/index.ts"

interface PolicyEvent {
  type: string
  sessionId: string
  title?: string
  decision?: string
}

let rig: Rig
let port: WebSocketRuntimeClient
const events: PolicyEvent[] = []

beforeAll(async () => {
  const asker = { command: process.execPath, args: [join(ROOT, "e2e/modules/asking-agent.mjs")] }
  rig = await Rig.start({ real: true, engines: { asker }, flags: ["--modules-dir", join(ROOT, "examples")] })
  port = rig.connect()
  await port.onModuleEvent<PolicyEvent>("permission-policy", (event) => events.push(event))
})
afterAll(() => rig.dispose())

const call = (method: string, params?: unknown) => port.request(`modules/permission-policy/${method}`, params)

const eventOf = (sessionId: string, ...types: string[]) =>
  until(() => events.find((event) => event.sessionId === sessionId && types.includes(event.type)))

/** Begins a turn, and hands it to the module. */
async function handOver(engine: string, prompt: string, rules: object, cwd = rig.folder()) {
  const chat = await Conversation.start(port, { engine, cwd })
  onTestFinished(async () => {
    await chat.takeOver()
    await chat.stop()
    chat.close()
  })
  const turn = chat.prompt(prompt)
  await untilSnapshot(chat, ({ waiting, turns }) => waiting.length === 0 && turns.length > 0)
  await call("adopt", { sessionId: chat.sessionId, ...rules })
  return { chat, turn, cwd, sessionId: chat.sessionId }
}

test.each(REAL_AGENTS)("lets %s edit a file in its directory", async (engine) => {
  const { turn, cwd, sessionId } = await handOver(engine, "[edit]", { allow: ["edit"] })
  expect(await eventOf(sessionId, "decided", "left")).toMatchObject({ decision: "allow" })
  expect((await turn).stopReason).toBe("end_turn")
  expect(existsSync(join(cwd, "notes.txt"))).toBe(true)
})

test("leaves the choice between two ways to allow to the user", async () => {
  const more = [{ optionId: "drop", name: "Drop the table", kind: "allow_once" }]
  const { sessionId } = await handOver("asker", JSON.stringify({ kind: "execute", more }), { allow: ["execute"] })
  expect(await eventOf(sessionId, "decided", "left")).toMatchObject({ type: "left" })
})

test("rejects a command, although its kind is in both lists", async () => {
  const { turn, cwd, sessionId } = await handOver("claude", "[shell]", { allow: ["execute"], reject: ["execute"] })
  await turn
  expect(await eventOf(sessionId, "decided")).toMatchObject({
    decision: "reject",
    title: expect.stringContaining("> hello.txt"),
  })
  expect(existsSync(join(cwd, "hello.txt"))).toBe(false)
})

test.each(["v1", "v2"])("answers what is asked later, and leaves other owners' agents alone (%s)", async (engine) => {
  const other = await Conversation.start(port, { engine, cwd: rig.folder() })
  other.prompt("ask")
  await untilSnapshot(other, ({ pending }) => pending.length)
  const { chat, turn } = await handOver(engine, "ask; ask; ask", { allow: ["execute"] })
  await turn
  expect(replyOf(chat.snapshot())).toBe("allowallowallow")
  expect(chat.snapshot().runState?.owner).toBe("module:permission-policy")
  expect(other.snapshot().pending).toHaveLength(1)
})

test("leaves the rest to the user, and lets go when the user takes over", async () => {
  const { chat, turn, sessionId } = await handOver("v2", "ask; ask", { allow: ["read"] })
  expect(await eventOf(sessionId, "decided", "left")).toEqual({ type: "left", sessionId, title: "Do the thing" })
  expect(await call("adopted")).toEqual([{ sessionId, allow: ["read"], reject: [] }])
  await chat.takeOver()
  await eventOf(sessionId, "released")
  expect(await call("adopted")).toEqual([])
  chat.subscribe(({ pending: [question] }) => question && chat.answer(question.key, "reject"))
  await turn
  expect(replyOf(chat.snapshot())).toBe("rejectreject")
})

test("adopting again judges the open request by the new rules", async () => {
  const { chat, turn, sessionId } = await handOver("v1", "ask", {})
  await eventOf(sessionId, "left")
  await call("adopt", { sessionId, allow: ["execute"] })
  await turn
  expect(replyOf(chat.snapshot())).toBe("allow")
  expect(await call("adopted")).toEqual([{ sessionId, allow: ["execute"], reject: [] }])
})

test("lets go of an agent that exits, and starts no other", async () => {
  const { sessionId } = await handOver("v1", "ask; exit 1", { allow: ["execute"] })
  await eventOf(sessionId, "released")
  await expect(call("adopt", { sessionId })).rejects.toThrow(`no live agent holds ${sessionId}`)
})

const at = (...paths: string[]) => ({ locations: paths.map((path) => ({ path })) })

test.each<[string, string, (cwd: string) => object]>([
  ["a new file in a new directory", "decided", (cwd) => at(`${cwd}/new/file`)],
  ["no file", "left", () => at()],
  ["a relative path", "left", () => at("file")],
  ["one file too many", "left", (cwd) => at(`${cwd}/file`, `${rig.dir}/file`)],
  ["a sibling with a longer name", "left", (cwd) => at(`${cwd}-2/file`)],
  ["a way up", "left", (cwd) => at(`${cwd}/out/../file`)],
  ["a link that leads out", "left", (cwd) => at(`${cwd}/out/file`)],
  ["a link that leads nowhere", "left", (cwd) => at(`${cwd}/dangling`)],
  ["malformed locations", "left", () => ({ locations: [null] })],
  [
    "a diff of another file",
    "left",
    (cwd) => ({ ...at(`${cwd}/file`), content: [{ type: "diff", path: `${rig.dir}/file`, newText: "" }] }),
  ],
])("an edit of %s is %s", async (_, type, toolIn) => {
  const cwd = rig.folder()
  symlinkSync(rig.folder(), join(cwd, "out"))
  symlinkSync(join(rig.dir, "missing"), join(cwd, "dangling"))
  const { sessionId } = await handOver(
    "asker",
    JSON.stringify({ kind: "edit", ...toolIn(cwd) }),
    { allow: ["edit"] },
    cwd,
  )
  expect(await eventOf(sessionId, "decided", "left")).toMatchObject({ type })
})

test.each([
  ["adopt", undefined, -32602, "sessionId: expected a string"],
  ["adopt", { sessionId: "s", allow: "read" }, -32602, "allow: expected a list of tool kinds"],
  ["adopt", { sessionId: "s", reject: ["shell"] }, -32602, "reject: expected a list of tool kinds"],
  ["adopt", { sessionId: "s", deny: ["execute"] }, -32602, "deny: unknown field"],
  ["forget", {}, -32601, "no method forget"],
])("%s with %j is refused", async (method, params, code, message) => {
  await expect(call(method, params)).rejects.toMatchObject({ code, message: expect.stringContaining(message) })
})

test("after a crash of the runtime, it has forgotten its sessions and can adopt them again", async () => {
  const { chat, turn, sessionId } = await handOver("v2", "ask", {})
  await eventOf(sessionId, "left")
  await rig.restart()
  expect(await call("adopted")).toEqual([])
  await call("adopt", { sessionId, allow: ["execute"] })
  await turn
  expect(replyOf(chat.snapshot())).toBe("allow")
})
