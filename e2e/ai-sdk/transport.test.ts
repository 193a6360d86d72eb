// `ConversationTransport` under the AI SDK's own `Chat`, on a real runtime with a scripted agent.

import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { Chat } from "@ai-sdk/react"
import { Conversation } from "@alwith/api"
import { approvalsAnswered, ConversationTransport, type ConversationTransportOptions } from "@alwith/api/ai-sdk"
import { type ScriptedTurn, startTestRuntime, type TestRuntime } from "@alwith/api/testing"
import { type DynamicToolUIPart, type UIMessage, validateUIMessages } from "ai"
import { afterAll, beforeAll, expect, test } from "vitest"
import { BINARY, until, untilSnapshot } from "../harness/index.ts"

let runtime: TestRuntime
/** Lets the turn that was told to "hold" go on. */
let release = () => {}

/** Does what each word of the prompt says, and then repeats it. After a rewind, a transcript comes before it. */
async function agent(turn: ScriptedTurn) {
  const prompt = turn.prompt.split("\n").at(-1) ?? ""
  for (const word of prompt.split(" ")) {
    if (word === "think") turn.think("Hm.")
    if (word === "tools") for (const fails of [false, true]) turn.tool({ command: "ls", output: "a.txt", fails })
    if (word === "open") turn.update({ sessionUpdate: "tool_call", toolCallId: "open", title: "open" })
    if (word === "ask") turn.say(`${await turn.ask({ command: "rm a", output: "removed" })} `)
    if (word === "write") turn.write("written.txt", "")
    if (word === "blocks") return JSON.stringify(turn.content.slice(0, -1))
    if (word === "fail") turn.fail("the model is down")
    if (word === "crash") turn.crash("out of memory")
    if (word === "hold") {
      turn.say("holding ")
      await new Promise<void>((resolve) => (release = resolve))
    }
  }
  return `got ${prompt}`
}

beforeAll(async () => {
  runtime = await startTestRuntime({ binary: BINARY, agents: { agent } })
})
afterAll(() => runtime.close())

/** What a page does when it loads. */
async function load(key: string = crypto.randomUUID(), options?: ConversationTransportOptions) {
  const port = runtime.connect()
  const conversation = await Conversation.open(port, { key, launch: runtime.launch, checkpoints: Boolean(options) })
  const transport = new ConversationTransport(conversation, options)
  const chat = new Chat({ transport, messages: transport.messages(), sendAutomaticallyWhen: approvalsAnswered })
  const lines = () => chat.messages.map(lineOf)
  return {
    key,
    port,
    conversation,
    transport,
    chat,
    lines,
    states: () => conversation.snapshot().turns.map(({ state }) => state),
    shows: (...expected: string[]) => expect.poll(lines, { timeout: 30_000, interval: 10 }).toEqual(expected),
    async respond(approved: boolean, reason?: string) {
      const isAsked = (part: DynamicToolUIPart) => part.state === "approval-requested"
      const { approval } = await until(() => toolsOf(chat.messages).find(isAsked))
      await chat.addToolApprovalResponse({ id: String(approval?.id), approved, reason })
    },
  }
}

const toolsOf = (messages: UIMessage[]) =>
  messages.flatMap(({ parts }) => parts.filter((part) => part.type === "dynamic-tool"))

function lineOf({ parts }: UIMessage): string {
  const words = parts.map((part) => {
    if (part.type === "text") return part.text
    if (part.type === "reasoning") return `(${part.text})`
    return part.type === "dynamic-tool" ? `[${part.state}]` : `<${part.type}>`
  })
  return words.join("")
}

test("text, reasoning and tools are streamed, and a reload shows the same messages", async () => {
  const page = await load()
  const sent = page.chat.sendMessage({ text: "think tools hold" })
  await page.shows("think tools hold", "(Hm.)[output-available][output-error]holding ")
  expect(page.chat.status).toBe("streaming")
  release()
  await sent
  expect(page.chat.status).toBe("ready")
  expect(page.lines()[1]).toBe("(Hm.)[output-available][output-error]holding got think tools hold")
  expect(toolsOf(page.chat.messages)).toMatchObject([
    { toolName: "execute", title: "ls", input: { command: "ls" }, output: { text: "a.txt" }, providerExecuted: true },
    { errorText: "a.txt" },
  ])
  const { chat } = await load(page.key)
  expect(page.chat.messages).toMatchObject(chat.messages)
  await validateUIMessages({ messages: chat.messages })
  await chat.resumeStream()
  expect([chat.status, chat.messages.length]).toEqual(["ready", 2])
})

test("approvals are answered beside an open tool, and a message that would wait behind one is refused", async () => {
  const page = await load()
  await page.chat.sendMessage({ text: "open ask ask" })
  await page.respond(false)
  await page.shows("open ask ask", "[input-available][output-denied]false [approval-requested]")
  await until(() => page.chat.status === "ready")
  await page.chat.sendMessage({ text: "hurry" })
  expect(page.chat.error?.message).toContain("waiting for an approval")

  await page.respond(true, "always")
  const answer = "[output-available][output-denied]false [output-available]true got open ask ask"
  await page.shows("open ask ask", answer, "hurry")
  expect(page.conversation.snapshot().turns[0]?.answers).toMatchObject([{ choice: "deny" }, { choice: "always" }])
  await page.chat.regenerate()
  expect(page.lines()).toEqual(["open ask ask", answer, "hurry", "got hurry"])
  await validateUIMessages({ messages: page.chat.messages })
  expect((await load(page.key)).lines()).toEqual(page.lines())
})

test("of two pages that answer, the first decides, and both show the outcome", async () => {
  const first = await load()
  await first.chat.sendMessage({ text: "ask" })
  const second = await load(first.key)
  await second.chat.resumeStream()
  await second.respond(true)
  await second.shows("ask", "[output-available]true got ask")
  await first.respond(false)
  await first.shows(...second.lines())
  await until(() => first.chat.status === "ready")
})

test("hurried messages run in order, through an approval, a reload and a crash of the runtime", async () => {
  const first = await load()
  void first.chat.sendMessage({ text: "hold ask" })
  await first.shows("hold ask", "holding ")
  void first.chat.sendMessage({ text: "next" })
  await untilSnapshot(first.conversation, ({ waiting }) => waiting.length === 1)
  const second = await load(first.key)
  expect(second.lines()).toEqual(["hold ask", "holding ", "next", ""])
  const resumed = second.chat.resumeStream()
  await runtime.restart()
  release()
  await resumed
  await first.respond(true)
  const all = ["hold ask", "holding [output-available]true got hold ask", "next", "got next"]
  await first.shows(...all)
  await second.chat.resumeStream()
  await second.shows(...all)
})

test("a turn that ends between the history and the resume is shown whole", async () => {
  const first = await load()
  const sent = first.chat.sendMessage({ text: "hold" })
  await first.shows("hold", "holding ")
  const second = await load(first.key)
  release()
  await sent
  await second.chat.resumeStream()
  expect(second.lines()).toEqual(["hold", "holding got hold"])
})

test("stop ends this page's turns, however early, and neither a later one nor another page's", async () => {
  const page = await load()
  void page.chat.sendMessage({ parts: [{ type: "text", text: "hold" }] })
  void page.chat.stop()
  await page.chat.sendMessage({ text: "after" })
  expect(page.lines().at(-1)).toBe("got after")

  const other = await load(page.key)
  void page.chat.sendMessage({ text: "hold" })
  await until(() => page.lines().at(-1) === "holding ")
  for (const { chat } of [other, page]) {
    void chat.sendMessage({ text: "never" })
    await untilSnapshot(page.conversation, ({ waiting }) => waiting.length === 1)
    expect(page.states().at(-1)).toBe("running")
    await chat.stop()
    await untilSnapshot(page.conversation, ({ waiting }) => waiting.length === 0)
  }
  await until(() => page.states().at(-1) === "cancelled" && page.chat.status === "ready")
  expect((await load(page.key)).lines().slice(-4)).toEqual(["after", "got after", "hold", "holding "])
})

test("a resume that replaces another does not stop the turn, and a stop after it does", async () => {
  const page = await load()
  await page.conversation.send("hold hold")
  await untilSnapshot(page.conversation, ({ turns }) => turns[0]?.entries.length)
  const { chat, shows } = await load(page.key)
  void chat.resumeStream()
  void chat.stop()
  void chat.resumeStream()
  await until(() => chat.status === "streaming")
  release()
  await shows("hold hold", "holding holding ")
  await chat.stop()
  await until(() => page.states()[0] === "cancelled")
})

test("regenerate and edit replace turns, also twice at once and in mid-turn; a page that is behind is refused", async () => {
  const page = await load()
  await page.chat.sendMessage({ text: "one" })
  const behind = await load(page.key)
  await Promise.all([page.chat.regenerate(), page.chat.regenerate()])
  expect([page.lines(), (await load(page.key)).lines()]).toEqual(Array(2).fill(["one", "got one"]))
  await behind.chat.regenerate()
  expect(behind.chat.error?.message).toContain("replaced elsewhere")

  void page.chat.sendMessage({ text: "hold" })
  await page.shows("one", "got one", "hold", "holding ")
  await page.chat.sendMessage({ text: "ask", messageId: page.chat.messages[0]?.id })
  await page.respond(true)
  await page.shows("ask", "[output-available]true got ask")
  expect((await load(page.key)).lines()).toEqual(page.lines())
  expect(page.transport.messages().map(({ id }) => id)).toEqual(page.chat.messages.map(({ id }) => id))
})

test.each([false, true])("an edit restores the files if restoreFiles is true: %s", async (restoreFiles) => {
  const { chat } = await load(undefined, { restoreFiles })
  await chat.sendMessage({ text: "write" })
  const file = join(runtime.cwd, "written.txt")
  expect(existsSync(file)).toBe(true)
  await chat.sendMessage({ text: "other", messageId: chat.messages[0]?.id })
  expect([chat.error, existsSync(file)]).toEqual([undefined, !restoreFiles])
  rmSync(file, { force: true })
})

test("each failure is the chat's error, and the chat goes on", async () => {
  const page = await load()
  const causes = { fail: "the model is down", crash: "out of memory", "": "neither text nor a file" }
  for (const [text, cause] of Object.entries(causes)) {
    await page.chat.sendMessage({ text })
    expect([page.chat.status, page.chat.error?.message]).toEqual(["error", expect.stringContaining(cause)])
  }
  await page.chat.sendMessage({ text: "again" })
  expect([page.chat.status, page.lines().at(-1)]).toEqual(["ready", "got again"])
  expect((await load(page.key)).chat.messages[1]?.metadata).toEqual({ error: "the model is down" })

  const sent = page.chat.sendMessage({ text: "hold" })
  await until(() => page.lines().at(-1) === "holding ")
  page.port.close()
  await sent
  expect(page.chat.status).toBe("error")
  const owning = await Conversation.start(runtime.port, runtime.launch)
  expect(() => new ConversationTransport(owning)).toThrow("Conversation.open")
})

test("files reach the agent, and are in the history", async () => {
  const page = await load()
  const files = [
    { type: "file", mediaType: "image/png", url: "data:image/png;base64,AA==" },
    { type: "file", mediaType: "text/plain", filename: "你 好.txt", url: "data:text/plain;base64,5L2g5aW9" },
    { type: "file", mediaType: "text/plain", filename: "a.txt", url: "file:///a.txt" },
  ] as const
  await page.chat.sendMessage({ text: "blocks", files: [...files] })
  expect(JSON.parse(String(page.lines()[1]))).toMatchObject([
    { type: "image", data: "AA==" },
    { type: "resource", resource: { text: "你好" } },
    { type: "resource_link", uri: "file:///a.txt" },
  ])
  expect((await load(page.key)).chat.messages[0]?.parts).toEqual([...files, { type: "text", text: "blocks" }])
})

test("a message that another page takes back says so, and so does one whose conversation is deleted", async () => {
  const page = await load()
  const other = await load(page.key)
  void other.chat.sendMessage({ text: "hold" })
  await other.shows("hold", "holding ")
  const waiting = page.chat.sendMessage({ text: "next" })
  await untilSnapshot(other.conversation, ({ waiting }) => waiting.length === 1)
  await other.chat.stop()
  await waiting
  expect(page.chat.error?.message).toContain("taken back")

  await other.conversation.delete()
  await page.chat.regenerate()
  expect(page.chat.error?.message).toContain(page.conversation.conversationId)
})
