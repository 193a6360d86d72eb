// `acp`, and `/acp` with a real agent, driven by the client of @agentclientprotocol/sdk.

import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest"
import { counted, GREETING, Rig, text, until } from "../harness/index.ts"
import { bearer, dial, StdioEditor } from "./editor.ts"
import { listed } from "./shell.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig?.dispose())

async function open(engine: string, cwd: string): Promise<StdioEditor> {
  const editor = await StdioEditor.open(rig, engine, cwd)
  onTestFinished(async () => {
    await editor.crash()
    expect(editor.updates.length, "updates that the SDK's schema accepts").toBe(editor.sent)
  })
  return editor
}

test("a real agent's turn outlives the editor, shows in an application, and is taken over by loading", async () => {
  const cwd = rig.folder()
  const first = await open("codex", cwd)
  const sessionId = await first.newSession()
  const lost = first.prompt(sessionId, "[shell]").catch(() => "lost")
  const { toolCall } = (await first.question()).params
  await first.crash()
  expect(await lost).toBe("lost")

  const app = rig.connect()
  const orphan = await until(async () => (await app.runStates()).find((it) => it.sessionId === sessionId && !it.owner))
  expect(orphan.state).toBe("requires_action")
  const pid = (await listed(rig, cwd))?.pid

  const second = await open("codex", cwd)
  expect((await second.agent.request("session/list", { cwd })).sessions).toMatchObject([{ sessionId }])
  await second.load(sessionId)
  const question = await second.question()
  expect(second.conversation).toBe("<[shell]>Calling a tool.")
  expect(question.params.toolCall.toolCallId).toBe(toolCall.toolCallId)
  expect(existsSync(join(cwd, "hello.txt"))).toBe(false)
  question.choose("allow_once")

  expect(await second.prompt(sessionId, "again")).toBe("end_turn")
  expect(second.conversation).toBe(`<[shell]>Calling a tool.The tool has answered.${GREETING}`)
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  expect(await listed(rig, cwd)).toMatchObject({ pid })
  expect(await second.close()).toBe(0)
  expect(await listed(rig, cwd)).toMatchObject({ sessionId, pid: null })
})

test("a real agent's turn on /acp outlives its socket, and its process ends with the next one", async () => {
  const cwd = rig.folder()
  const connect = () => dial(`${rig.url}/acp?engine=codex`, bearer(rig.token), cwd)
  const first = await connect()
  const sessionId = await first.editor.newSession()
  const lost = first.editor.prompt(sessionId, "[shell]").catch(() => "lost")
  await first.editor.question()
  first.socket.terminate()
  expect(await lost).toBe("lost")

  const { editor, socket } = await connect()
  await editor.load(sessionId)
  ;(await editor.question()).choose("allow_once")
  expect(await editor.prompt(sessionId, "again")).toBe("end_turn")
  expect(editor.conversation).toBe(`<[shell]>Calling a tool.The tool has answered.${GREETING}`)
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  socket.close()
  await until(async () => (await listed(rig, cwd))?.pid === null)
})

test("a real v2 agent that an application started is shown in v1", async () => {
  const [cwd, app] = [rig.folder(), rig.connect()]
  await app.start("app", { engine: "claude", cwd })
  const { sessionId } = await app.sessionNew("app", cwd)
  await app.prompt("app", sessionId, text("hello"))

  const editor = await open("v1", cwd)
  expect((await editor.load(sessionId)).configOptions?.map((option) => option.id)).toContain("model")
  const turn = editor.prompt(sessionId, "[edit]")
  const question = await editor.question()
  expect(question.params.toolCall).toMatchObject({
    title: "Write notes.txt",
    content: [{ content: { text: expect.stringContaining("+written by the mock") } }],
  })
  question.choose("allow_once")
  expect(await turn).toBe("end_turn")
  expect(editor.conversation).toBe(`<hello>${GREETING}Calling a tool.The tool has answered.`)
  const tool = editor.updates.filter((update) => "toolCallId" in update)
  expect([tool[0], tool.at(-1)]).toMatchObject([{ sessionUpdate: "tool_call" }, { status: "completed" }])
})

test("a stream that is loaded halfway arrives whole, also across a crash of the runtime", async () => {
  const cwd = rig.folder()
  const first = await open("v1", cwd)
  const sessionId = await first.newSession()
  const script = "flood 50; wait go; drip 100 2; ask"
  const lost = first.prompt(sessionId, script).catch(() => "lost")
  await until(() => first.conversation.endsWith("49 "))
  expect([await first.close(), await lost]).toEqual([0, "lost"])

  const second = await open("v1", cwd)
  writeFileSync(join(cwd, "go"), "")
  await second.load(sessionId)
  await rig.restart()
  ;(await second.question()).choose("reject_once")
  await until(() => second.conversation.endsWith("reject"))
  expect(second.conversation).toBe(`<${script}>${counted(50)}${counted(100)}reject`)
})

test("a cancel ends the turn and withdraws its question", async () => {
  const editor = await open("v1", rig.folder())
  const sessionId = await editor.newSession()
  const turn = editor.prompt(sessionId, "ask; hang")
  const { signal } = await editor.question()
  await editor.agent.notify("session/cancel", { sessionId })
  expect(await turn).toBe("cancelled")
  await until(() => signal.aborted)
})

test("a question moves to the editor that loads the session, and leaves the one before", async () => {
  const cwd = rig.folder()
  const [first, second] = [await open("v1", cwd), await open("v1", cwd)]
  const sessionId = await first.newSession()
  const turn = first.prompt(sessionId, "ask")
  const { signal } = await first.question()
  await second.load(sessionId)
  const question = await second.question()
  await until(() => signal.aborted)
  question.choose("allow_once")
  expect(await turn).toBe("end_turn")

  await expect(first.prompt(sessionId, "say no")).rejects.toThrow("take it back")
  expect(await first.close()).toBe(0)
  expect(await second.prompt(sessionId, "say .")).toBe("end_turn")
  expect(second.conversation).toBe("<ask>allow.")
})
