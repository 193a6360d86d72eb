// `Conversation.open`: the runtime keeps the conversation, and any number of clients act on it.

import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation, type ConversationSnapshot, type OpenConversationOptions, textOf } from "@alwith/api"
import { connect } from "@alwith/api/node"
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest"
import { outline, Rig, replyOf, until, untilSnapshot } from "../harness/index.ts"
import { DeafClient } from "./deaf-client.ts"
import { runProgram } from "./program.ts"
import { PUPPET, Puppet } from "./puppet.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ engines: { puppet: PUPPET } })
})
afterAll(() => rig.dispose())

const open = (options: OpenConversationOptions) => Conversation.open(rig.connect(), options)
const run = async (chat: Conversation, prompt: string) => (await chat.send(prompt)).result
const echoed = (...prompts: string[]) => prompts.map((prompt) => [`user: ${prompt}`, `assistant: ${prompt}`])
const texts = (prompts: ConversationSnapshot["waiting"]) => prompts.map(({ content }) => textOf(content))

/** A live frame has the time at which a client received it, so the times of two clients differ a little. */
function timeless(chat: Conversation): unknown {
  const isTime = (name: string) => ["at", "startedAt", "endedAt"].includes(name)
  return JSON.parse(JSON.stringify(chat.snapshot(), (name, value) => (isTime(name) ? value !== null : value)))
}

const expectAlike = (one: Conversation, other: Conversation) =>
  vi.waitFor(() => expect(timeless(one)).toEqual(timeless(other)), 20_000)

/** The params of each request of this method that the agents received. */
function received(record: string, method: string) {
  const lines = readFileSync(record, "utf8").trim().split("\n")
  const frames = lines.map((line) => JSON.parse(JSON.parse(line).line))
  return frames.filter((frame) => frame.method === method).map(({ params }) => params)
}

describe.each(["v1", "v2"])("on %s", (engine) => {
  const launchOf = (...args: string[]) => ({ engine, cwd: rig.folder(), args })

  test("it opens without an agent, and a turn is the same whenever it is sent or read", async () => {
    const key = crypto.randomUUID()
    const chat = await open({ key, launch: launchOf(), labels: { user: "u7" } })
    expect(chat.snapshot()).toMatchObject({ key, state: "asleep", agentId: null, labels: { user: "u7" } })
    const turn = await chat.send("hello", { id: "m1" })
    expect(await turn.result).toMatchObject({ turnId: "m1", stopReason: "end_turn", text: "hello" })
    expect(chat.snapshot()).toMatchObject({ state: "idle", unread: true, owned: false, waiting: [] })

    const again = await open({ key })
    expect(again.conversationId).toBe(chat.conversationId)
    await again.send("hello", { id: "m1" })
    expect(await again.turn("m1").result).toEqual(await turn.result)
    await expect(again.send("other", { id: "m1" })).rejects.toMatchObject({ data: { reason: "id_in_use" } })
    await expect(again.turn("m2").result).rejects.toMatchObject({ data: { reason: "no_turn" } })
    expect(outline(again.snapshot())).toEqual(echoed("hello"))
    await again.markRead()
    await untilSnapshot(chat, ({ unread }) => !unread)
  })

  test("three turns outlive their client and the runtime, and the agent gets each once", async () => {
    const [key, gate, record] = [crypto.randomUUID(), join(rig.folder(), "gate"), join(rig.folder(), "record")]
    const prompts = [`say one; wait ${gate}`, "two", "three"]
    await runProgram(`
      const port = new WebSocketRuntimeClient("${rig.url}", "${rig.token}")
      const chat = await Conversation.open(port, ${JSON.stringify({ key, launch: launchOf("--record", record) })})
      for (const [at, prompt] of ${JSON.stringify(prompts)}.entries()) await chat.send(prompt, { id: "m" + at })
      process.exit()`)
    await untilSnapshot(await open({ key }), replyOf)
    await rig.restart()
    const chat = await open({ key })
    expect(texts(chat.snapshot().waiting)).toEqual(["two", "three"])
    writeFileSync(gate, "")
    const results = await Promise.all(["m0", "m1", "m2"].map((id) => chat.turn(id).result))
    expect(results.map(({ text }) => text)).toEqual(["one", "two", "three"])
    expect(received(record, "session/prompt").map(({ prompt }) => textOf(prompt))).toEqual(prompts)
  })

  test("two clients send, answer and cancel, and end with the same snapshot", async () => {
    const desktop = await open({ launch: launchOf() })
    const { conversationId } = desktop
    const phone = await open({ conversationId })
    const asking = await desktop.send("ask")
    const question = await untilSnapshot(phone, ({ pending }) => pending[0])
    expect(question).toMatchObject({ kind: "permission", title: "Do the thing", questionId: question.key })
    expect(phone.snapshot()).toMatchObject({ state: "requires_action", waitsFor: "question", readOnly: false })
    await phone.answer(question.key, "allow", { by: "ada" })
    expect(await asking.result).toMatchObject({ text: "allow", answers: [{ by: "ada", choice: "allow" }] })

    await phone.send("say working; hang")
    await untilSnapshot(desktop, (snapshot) => replyOf(snapshot) === "working")
    const [a, b, c] = [await desktop.send("a"), await phone.send("b"), await desktop.send("c")]
    await phone.editTurn(a.id, "A")
    await desktop.reorderTurns([b.id])
    expect(texts(desktop.snapshot().waiting)).toEqual(["b", "A", "c"])
    expect(texts(await desktop.cancel())).toEqual(["b", "A", "c"])
    expect(await c.result).toMatchObject({ state: "withdrawn" })
    expect(await phone.withdrawTurn(c.id)).toBe(false)
    await phone.setTitle("Errands")
    await desktop.setLabels({ room: "2" })
    await untilSnapshot(desktop, ({ state }) => state === "idle")

    const late = await open({ conversationId })
    expect(late.snapshot()).toMatchObject({ title: "Errands", labels: { room: "2" }, waiting: [] })
    expect(texts(late.snapshot().withdrawn)).toEqual(["b", "A", "c"])
    await expectAlike(phone, desktop)
    await expectAlike(late, desktop)
  })

  test("a prompt that fails before it reaches the agent is listed with its cause, also after later turns", async () => {
    const cwd = rig.folder()
    const chat = await open({ launch: { ...launchOf(), cwd } })
    rmSync(cwd, { recursive: true })
    const { turnId } = await run(chat, "lost")
    mkdirSync(cwd)
    await run(chat, "found")
    const late = await open({ conversationId: chat.conversationId })
    for (const { undelivered, turns } of [chat.snapshot(), late.snapshot()]) {
      const error = { data: { reason: "spawn_failed" } }
      expect(undelivered).toMatchObject([{ id: turnId, content: [{ text: "lost" }], error }])
      expect(turns).toHaveLength(1)
    }
  })

  test("a switch of engine keeps the id and the whole history, which loadEarlier reads across sessions", async () => {
    const chat = await open({ launch: launchOf() })
    const { conversationId } = chat
    for (const prompt of ["one", "two"]) await run(chat, prompt)
    const other = engine === "v1" ? "v2" : "v1"
    await chat.switchEngine({ engine: other })
    expect(chat.snapshot()).toMatchObject({ conversationId, engine: other, owned: false })
    expect((await run(chat, "three")).text).toContain("Agent: two")
    await run(chat, "four")
    const prompts = (each: Conversation) => outline(each.snapshot()).map(([prompt]) => prompt)
    expect(prompts(chat)).toEqual(["user: one", "user: two", "user: three", "user: four"])
    expect(chat.snapshot().sessions.map((session) => session.engine)).toEqual([engine, other])

    const late = await open({ conversationId, turns: 1 })
    expect(prompts(late)).toEqual(["user: four"])
    await late.loadEarlier(2)
    expect(prompts(late)).toEqual(["user: two", "user: three", "user: four"])
    await late.loadEarlier()
    expect(outline(late.snapshot())).toEqual(outline(chat.snapshot()))
    expect(late.snapshot().hasEarlier).toBe(false)
  })

  test("a failed turn, a timeout and a stop each resolve with their own outcome", async () => {
    const chat = await open({ launch: launchOf() })
    expect(await run(chat, "fail")).toMatchObject({ state: "failed", error: { message: "the model failed" } })
    expect(chat.snapshot()).toMatchObject({ failed: true, error: null })
    expect(await (await chat.send("hang", { timeoutMs: 50 })).result).toMatchObject({ stopReason: "timeout" })
    const turn = await chat.send("say working; hang")
    await chat.send("later")
    await untilSnapshot(chat, (snapshot) => replyOf(snapshot) === "working")
    expect(texts(await chat.stop())).toEqual(["later"])
    expect(await turn.result).toMatchObject({ stopReason: "stopped", text: "working" })
  })

  test("an option holds when the agent ends before the first prompt", async () => {
    const record = join(rig.folder(), "record")
    const chat = await open({ launch: launchOf("--record", record) })
    await chat.wake()
    await chat.setConfigOption("model", "large")
    await chat.stop()
    await run(chat, "one")
    expect(received(record, "session/set_config_option").map(({ value }) => value)).toEqual(["large", "large"])
    expect(chat.snapshot().session.configOptions).toContainEqual(expect.objectContaining({ currentValue: "large" }))
  })

  test("attach gives a restarted agent the options of a session that was made without a conversation", async () => {
    const port = rig.connect()
    await port.start(`plain-${engine}`, launchOf())
    const { sessionId } = await port.sessionNew(`plain-${engine}`, rig.dir)
    await port.setConfigOption(`plain-${engine}`, sessionId, "model", "large")
    await port.prompt(`plain-${engine}`, sessionId, [{ type: "text", text: "one" }])
    await port.stop(`plain-${engine}`)
    const chat = await Conversation.attach(rig.connect(), sessionId)
    expect(chat.snapshot().options).toMatchObject({ model: "large" })
    expect(chat.snapshot().session.configOptions).toContainEqual(expect.objectContaining({ currentValue: "large" }))
  })

  test("the secrets that a restart has forgotten are given again", async () => {
    const chat = await open({ launch: { ...launchOf(), env: { WORD: "sesame" } } })
    await run(chat, "one")
    await chat.stop()
    await rig.restart()
    expect((await run(chat, "env WORD")).text).toBe("sesame")
  })

  test("turns wait for a login", async () => {
    const chat = await open({ launch: launchOf("--auth") })
    const turn = await chat.send("one")
    await untilSnapshot(chat, ({ waitsFor, login }) => waitsFor === "login" && login)
    await chat.login("key")
    expect((await turn.result).text).toBe("one")
  })
})

test("a session that a switch has left can still be watched, and has no agent", async () => {
  const chat = await open({ launch: { engine: "v1", cwd: rig.folder() } })
  await run(chat, "one")
  const { sessionId } = chat
  await chat.switchEngine({ engine: "v2" })
  await run(chat, "two")
  const former = (await Conversation.watch(rig.connect(), sessionId)).snapshot()
  expect(former).toMatchObject({ sessionId, engine: "v1", agentId: null, carried: null })
  expect(outline(former)).toEqual(echoed("one"))
})

test("attach resumes a session that a switch has left, and leaves the later one alone", async () => {
  const chat = await Conversation.start(rig.connect(), { engine: "v1", cwd: rig.folder() })
  await chat.prompt("one")
  const { sessionId } = chat
  await chat.switchEngine({ engine: "v2" })
  const later = chat.snapshot()

  const former = await Conversation.attach(rig.connect(), sessionId)
  await former.prompt("two")
  expect(former.snapshot()).toMatchObject({ sessionId, engine: "v1", owned: true })
  expect(outline(former.snapshot())).toEqual(echoed("one", "two"))
  await chat.prompt("three")
  expect(chat.snapshot()).toMatchObject({ sessionId: later.sessionId, agentId: later.agentId, owned: true })

  await chat.delete()
  await former.stop()
  await rig.restart()
  const again = await Conversation.attach(rig.connect(), sessionId)
  expect(again.conversationId).toBe(former.conversationId)
  expect(outline(again.snapshot())).toEqual(echoed("one", "two"))
})

test("an owner keeps its turns in sight when the agent resumes under a new id", async () => {
  const puppet = await Puppet.prepare(rig)
  const chat = await Conversation.start(rig.connect(), puppet.launch)
  const echo = async (text: string, sessionId: string) => {
    const endTurn = await puppet.expect("session/prompt")
    puppet.say(text, sessionId)
    endTurn({ result: { stopReason: "end_turn" } })
  }
  await Promise.all([chat.prompt("one"), echo("one", puppet.sessionId)])
  await chat.stop()
  const sessionId = crypto.randomUUID()
  void puppet.expect("session/load").then((endLoad) => endLoad({ result: { sessionId } }))
  await Promise.all([chat.prompt("two"), echo("two", sessionId)])
  expect(outline(chat.snapshot())).toEqual(echoed("one", "two"))

  for (const id of [puppet.sessionId, sessionId]) {
    const snapshot = (await Conversation.attach(rig.connect(), id)).snapshot()
    expect(snapshot).toMatchObject({ conversationId: chat.conversationId, sessionId })
    expect(outline(snapshot)).toEqual(echoed("one", "two"))
  }
})

test("an owner under a label, as a Tauri window is, learns its own id", async () => {
  const port = rig.connect()
  const { conversationId } = await port.conversationOpen({ launch: { engine: "v2", cwd: rig.folder() } })
  await port.conversationClaim({ conversationId, owner: "left" })
  const { owner } = await port.conversationGet({ conversationId })
  expect(await port.request("ownerId", { owner: "left" })).toBe(owner)
  expect(await port.ownerId()).not.toBe(owner)
})

test("deleting shows in every window, and a late send revives nothing", async () => {
  const chat = await open({ launch: { engine: "v2", cwd: rig.folder() } })
  await run(chat, "one")
  const other = await open({ conversationId: chat.conversationId })
  await chat.delete()
  await untilSnapshot(other, ({ deleted }) => deleted)
  await expect(other.send("two")).rejects.toMatchObject({ data: { reason: "no_conversation" } })
})

describe("an agent that is asked to load its session", () => {
  async function loading() {
    const puppet = await Puppet.prepare(rig)
    const chat = await open({ launch: puppet.launch })
    const first = await chat.send("one")
    const endTurn = await puppet.expect("session/prompt")
    puppet.say("one")
    endTurn({ result: { stopReason: "end_turn" } })
    await first.result
    await chat.stop()
    const turn = await chat.send("two")
    return { chat, turn, endLoad: await puppet.expect("session/load") }
  }

  test("and has forgotten it fails the turn, and the history stays", async () => {
    const { chat, turn, endLoad } = await loading()
    endLoad({ error: { code: -32603, message: "no such session" } })
    expect(await turn.result).toMatchObject({ state: "failed", error: { data: { reason: "session_forgotten" } } })
    expect(outline(chat.snapshot())).toEqual(echoed("one"))
  })

  test("and never answers can be stopped", async () => {
    const { chat } = await loading()
    expect(texts(await chat.stop())).toEqual(["two"])
    expect(chat.snapshot()).toMatchObject({ state: "asleep", agentId: null })
  })

  test("and never answers can be left for another engine", async () => {
    const { chat, turn } = await loading()
    await chat.switchEngine({ engine: "v2" })
    expect((await turn.result).text).toContain("Agent: one")
  })
})

test("carryOn goes on after a forgotten session, with a transcript", async () => {
  const store = rig.folder()
  rig.engines.forgetful = { command: rig.engines.v2?.command ?? "", args: ["--acp", "2", "--store", store] }
  await rig.restart()
  const chat = await open({ launch: { engine: "forgetful", cwd: rig.folder() } })
  await run(chat, "one")
  await chat.stop()
  rmSync(store, { recursive: true })
  mkdirSync(store)
  expect((await run(chat, "two")).error).toMatchObject({ data: { reason: "session_forgotten" } })
  await chat.carryOn()
  expect((await run(chat, "three")).text).toContain("Agent: one")
  expect(outline(chat.snapshot()).map(([prompt]) => prompt)).toEqual(["user: one", "user: three"])
})

test("a permission that names only a tool's id shows that tool", async () => {
  const puppet = await Puppet.prepare(rig)
  const chat = await open({ launch: puppet.launch })
  await chat.send("go")
  await puppet.expect("session/prompt")
  const tool = { toolCallId: "t", title: "Run the tests", kind: "execute", rawInput: { command: "npm test" } }
  puppet.update({ sessionUpdate: "tool_call", ...tool })
  const options = [{ optionId: "allow", name: "Allow", kind: "allow_once" }]
  const params = { sessionId: puppet.sessionId, toolCall: { toolCallId: "t" }, options }
  puppet.write({ id: 0, method: "session/request_permission", params })
  await until(() => chat.snapshot().pending[0])
  for (const each of [chat, await Conversation.watch(rig.connect(), puppet.sessionId)]) {
    expect((await untilSnapshot(each, ({ pending }) => pending[0])).params).toMatchObject({
      title: "Run the tests",
      subject: { toolCall: tool },
    })
    expect(each.snapshot().pending).toMatchObject([{ title: tool.title, toolKind: "execute", command: "npm test" }])
  }
})

test("connect finds the runtime through its state directory, or says why not", async () => {
  const port = await connect({ journalRoot: rig.state })
  expect(await port.engines()).toContainEqual({ name: "demo" })
  port.close()
  const journalRoot = rig.folder()
  const advice = /no runtime is running \(there is no .*endpoint\.json\); start one with `alwith-runtime daemon start`/
  await expect(connect({ journalRoot })).rejects.toThrow(advice)
  writeFileSync(join(journalRoot, "endpoint.json"), "{")
  await expect(connect({ journalRoot })).rejects.toThrow("not JSON with a url and a token")
  const relay = await rig.relay()
  relay.refusing = true
  writeFileSync(join(journalRoot, "endpoint.json"), JSON.stringify({ url: relay.url, token: rig.token }))
  await expect(connect({ journalRoot })).rejects.toThrow("does not answer")
})

test("a client that leaves while the agent starts loses no prompt, and leaves no agent that nothing leads to", async () => {
  const [port, other] = [rig.connect(), rig.connect()]
  const before = (await other.agents()).map(({ agentId }) => agentId)
  const key = crypto.randomUUID()
  await (await Conversation.open(port, { key, launch: { engine: "v2", cwd: rig.folder() } })).send("one", { id: "m1" })
  port.close()
  const chat = await Conversation.open(other, { key })
  expect((await chat.turn("m1").result).text).toBe("one")
  const added = (await other.agents()).filter(({ agentId }) => !before.includes(agentId))
  expect(added).toMatchObject([{ agentId: chat.snapshot().agentId }])
})

test("a window that has lost all events catches up with the turns, the line and two switches", async () => {
  const port = new DeafClient(rig.url, rig.token)
  onTestFinished(() => port.close())
  const chat = await open({ launch: { engine: "v1", cwd: rig.folder() } })
  await run(chat, "one")
  const window = await Conversation.open(port, { conversationId: chat.conversationId })
  port.isDeaf = true
  for (const engine of ["v2", "v1"]) {
    await chat.switchEngine({ engine })
    await run(chat, engine)
  }
  for (const prompt of ["ask", "last"]) await chat.send(prompt)
  await untilSnapshot(chat, ({ pending }) => pending[0])
  await port.ping()
  port.hearAgain()
  await expectAlike(window, chat)
  expect(outline(window.snapshot())).toHaveLength(4)
})

test("after an agent has ignored a cancel, its owner's prompts fail at once until it is stopped", async () => {
  const impatient = await Rig.start({ flags: ["--cancel-timeout", "100ms"] })
  onTestFinished(() => impatient.dispose())
  const chat = await Conversation.start(impatient.connect(), { engine: "v2", cwd: impatient.dir })
  const turn = chat.prompt("say working; stuck")
  await untilSnapshot(chat, replyOf)
  await chat.cancel()
  const refusal = { data: { reason: "cancel_unconfirmed" } }
  await expect(turn).rejects.toMatchObject(refusal)
  await expect(chat.prompt("two")).rejects.toMatchObject(refusal)
  await chat.stop()
  expect((await chat.prompt("three")).stopReason).toBe("end_turn")
})
