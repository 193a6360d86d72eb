// `Conversation` on the scripted agents: opening, joining, restarting, and what the user can do.

import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation, type ConversationOptions, type ConversationSnapshot, textOf } from "@alwith/api"
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { counted, outline, Rig, replyOf, until, untilSnapshot } from "../harness/index.ts"
import { PUPPET, Puppet } from "./puppet.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ engines: { puppet: PUPPET } })
})
afterAll(() => rig.dispose())

function connect() {
  const port = rig.connect()
  onTestFinished(() => port.close())
  return port
}

const echoed = (...prompts: string[]) => prompts.map((prompt) => [`user: ${prompt}`, `assistant: ${prompt}`])
const valuesOf = ({ session }: ConversationSnapshot) =>
  Object.fromEntries(session.configOptions.map((option) => [option.configId, Object(option).currentValue]))

describe.each(["v1", "v2"])("on %s", (engine) => {
  async function start(args: string[] = [], options?: ConversationOptions) {
    const port = connect()
    const chat = await Conversation.start(port, { engine, cwd: rig.folder(), args }, options)
    return { port, chat, gate: join(rig.folder(), "gate") }
  }

  test("a snapshot is the same object until something changes, and earlier turns keep their identity", async () => {
    const { chat } = await start()
    await chat.prompt("one")
    const { snapshot, subscribe } = chat
    const before = snapshot()
    expect(snapshot()).toBe(before)
    const told: ConversationSnapshot[] = []
    const unsubscribe = subscribe((each) => told.push(each))
    expect(told).toEqual([before])
    await chat.prompt("two")
    expect(outline(snapshot())).toEqual(echoed("one", "two"))
    expect(snapshot().turns[0]).toBe(before.turns[0])
    expect(outline(before)).toEqual(echoed("one"))
    unsubscribe()
    const count = told.length
    await chat.prompt("three")
    expect(told).toHaveLength(count)
  })

  test("those who join during a flood end with the same conversation", async () => {
    const { chat, gate } = await start()
    await chat.prompt("one")
    const turn = chat.prompt(`flood 3000; drip 300 1; wait ${gate}; flood 3000`)
    await untilSnapshot(chat, ({ turns }) => turns[1]?.entries.length)
    const watchers = [await Conversation.watch(connect(), chat.sessionId)]
    writeFileSync(gate, "")
    watchers.push(await Conversation.watch(connect(), chat.sessionId))
    await turn
    expect(replyOf(chat.snapshot())).toBe(counted(3000) + counted(300) + counted(3000))
    for (const watcher of watchers) {
      await untilSnapshot(watcher, ({ session }) => session.state === "idle")
      expect(outline(watcher.snapshot())).toEqual(outline(chat.snapshot()))
    }
  })

  test("a watcher sees the question and can do nothing, until it takes over", async () => {
    const { chat } = await start()
    const turn = chat.prompt("ask")
    await untilSnapshot(chat, ({ pending }) => pending[0])
    const watcher = await Conversation.watch(connect(), chat.sessionId)
    const key = watcher.snapshot().pending[0]?.key ?? ""
    const refusal = { data: { reason: "not_owner" } }
    await expect(watcher.answer(key, "allow")).rejects.toMatchObject(refusal)
    await expect(watcher.prompt("hello")).rejects.toMatchObject(refusal)
    await expect(watcher.cancel()).rejects.toMatchObject(refusal)
    await expect(watcher.stop()).rejects.toMatchObject(refusal)
    expect(watcher.snapshot()).toMatchObject({ owned: false, readOnly: true, error: refusal })
    expect(chat.snapshot().owned).toBe(true)

    await watcher.takeOver()
    await untilSnapshot(chat, ({ owned, readOnly }) => !owned && readOnly)
    await expect(chat.prompt("hello")).rejects.toMatchObject(refusal)
    await watcher.answer(key, "allow")
    expect((await turn).stopReason).toBe("end_turn")
    expect(outline(chat.snapshot())).toEqual([["user: ask", "assistant: allow"]])
  })

  test("a window that picks up an orphan never takes its own attach for another's", async () => {
    const { chat, port } = await start()
    await chat.prompt("one")
    const reloaded = await Conversation.watch(connect(), chat.sessionId)
    port.close()
    await untilSnapshot(reloaded, ({ runState }) => !runState?.owner)
    const seen: ConversationSnapshot[] = []
    reloaded.subscribe((snapshot) => seen.push(snapshot))
    await reloaded.takeOver()
    await untilSnapshot(reloaded, ({ runState }) => runState?.owner)
    expect(seen.filter(({ readOnly, runState }) => readOnly && runState?.owner)).toEqual([])
  })

  test("attach starts the agent again when it is gone, and keeps the history", async () => {
    const { chat } = await start()
    await chat.prompt("one")
    await chat.prompt("title Errands; say two")
    await chat.stop()
    const again = await Conversation.attach(connect(), chat.sessionId)
    expect(again.snapshot()).toMatchObject({ owned: true, engine, title: "Errands" })
    await again.prompt("three")
    expect(outline(again.snapshot())).toEqual([...outline(chat.snapshot()).slice(0, 2), ...echoed("three")])
    await untilSnapshot(chat, ({ turns }) => turns[2]?.endedAt)
    expect(outline(chat.snapshot())).toEqual(outline(again.snapshot()))
  })

  test("a session that the runtime has erased is replayed by its agent, also to those who had it open", async () => {
    const { chat, port } = await start()
    await chat.prompt("one")
    await chat.stop()
    await port.sessionDelete(chat.sessionId)
    const again = await Conversation.attach(connect(), chat.sessionId, { launch: { engine, cwd: rig.dir } })
    await again.prompt("two")
    expect(outline(again.snapshot())).toEqual(echoed("one", "two"))
    await untilSnapshot(chat, ({ turns }) => turns[1]?.endedAt)
    expect(outline(chat.snapshot())).toEqual(echoed("one", "two"))
  })

  test("a conversation goes on after its session was erased", async () => {
    const { chat, port } = await start()
    await chat.prompt("one")
    await chat.stop()
    await port.sessionDelete(chat.sessionId)
    await chat.prompt("two")
    expect(outline(chat.snapshot()).at(-1)).toEqual(echoed("two")[0])
  })

  test("two windows that attach to a stopped session at once share one agent", async () => {
    const { chat, port } = await start()
    await chat.prompt("one")
    await chat.stop()
    const before = (await port.agents()).length
    const both = await Promise.all([0, 1].map(() => Conversation.attach(connect(), chat.sessionId)))
    expect(await port.agents()).toHaveLength(before + 1)
    await until(() => both.filter((each) => each.snapshot().owned).length === 1)
    for (const each of both) expect(outline(each.snapshot())).toEqual(echoed("one"))
  })

  test("a replay of a session whose history is held shows each message once", async () => {
    const { chat, port } = await start()
    await chat.prompt("one")
    await chat.prompt("two")
    const watcher = await Conversation.watch(connect(), chat.sessionId)
    await port.sessionLoad(chat.snapshot().agentId ?? "", chat.sessionId, rig.dir)
    expect(outline(chat.snapshot())).toEqual(echoed("one", "two"))
    await chat.prompt("three")
    await untilSnapshot(watcher, ({ turns }) => turns[2]?.endedAt)
    for (const each of [chat, watcher, await Conversation.watch(connect(), chat.sessionId)]) {
      expect(outline(each.snapshot())).toEqual(echoed("one", "two", "three"))
    }
  })

  test("a crash shows as an interruption, and the next prompt starts another agent", async () => {
    const { chat } = await start()
    const tool = JSON.stringify({ sessionUpdate: "tool_call_update", toolCallId: "t", status: "in_progress" })
    await expect(chat.prompt(`update ${tool}; stderr out of luck; exit 3`)).rejects.toThrow("out of luck")
    await untilSnapshot(chat, ({ runState }) => runState?.interruption)
    expect(chat.snapshot()).toMatchObject({ agentId: null, exit: { code: 3 }, session: { state: "idle" } })
    expect(outline(chat.snapshot())[0]?.slice(1)).toEqual(["tool: interrupted"])
    await chat.prompt("two")
    expect(chat.snapshot()).toMatchObject({ owned: true, exit: null, error: null })
    expect(outline(chat.snapshot()).slice(1)).toEqual(echoed("two"))
    expect(outline((await Conversation.watch(connect(), chat.sessionId)).snapshot())).toEqual(outline(chat.snapshot()))
  })

  test("a long session opens at its last turns with its options, and loadEarlier adds the others", async () => {
    const { chat } = await start()
    await chat.setConfigOption("model", "large")
    const prompts = ["a", "b", "c", "d", "e"]
    await chat.prompt("flood 4500")
    for (const prompt of prompts) await chat.prompt(prompt)
    const late = await Conversation.watch(connect(), chat.sessionId, { turns: 2 })
    expect(outline(late.snapshot())).toEqual(echoed("d", "e"))
    expect(late.snapshot().hasEarlier).toBe(true)
    expect(valuesOf(late.snapshot()).model).toBe("large")
    await late.loadEarlier(3)
    expect(outline(late.snapshot())).toEqual(echoed(...prompts))
    await Promise.all([late.loadEarlier(), chat.prompt("f")])
    await untilSnapshot(late, ({ turns }) => turns[6]?.endedAt)
    expect(outline(late.snapshot())).toEqual(outline(chat.snapshot()))
    expect(late.snapshot().hasEarlier).toBe(false)
  })

  test("prompts wait in line, and one that waits can be withdrawn", async () => {
    const { chat, gate } = await start()
    const turns = [`wait ${gate}`, "two", "three", "four"].map((prompt) => chat.prompt(prompt))
    const { waiting } = await untilSnapshot(chat, (snapshot) => (snapshot.waiting.length === 3 ? snapshot : null))
    expect(waiting.map(({ content }) => textOf(content))).toEqual(["two", "three", "four"])
    expect(chat.withdraw(waiting[1]?.id ?? "")).toBe(true)
    writeFileSync(gate, "")
    const reasons = (await Promise.all(turns)).map(({ stopReason }) => stopReason)
    expect(reasons).toEqual(["end_turn", "end_turn", "cancelled", "end_turn"])
    expect(outline(chat.snapshot()).slice(1)).toEqual(echoed("two", "four"))
    expect(chat.withdraw(waiting[0]?.id ?? "")).toBe(false)
  })

  test("a prompt waits behind a turn that another window began", async () => {
    const { chat, gate } = await start()
    void chat.prompt(`say one; wait ${gate}`)
    await untilSnapshot(chat, replyOf)
    const port = connect()
    const other = await Conversation.attach(port, chat.sessionId)
    const turn = other.prompt("two")
    await port.ping()
    expect(other.snapshot().waiting).toHaveLength(1)
    writeFileSync(gate, "")
    await turn
    expect(outline(other.snapshot()).slice(1)).toEqual(echoed("two"))
  })

  test("cancel ends the turn and the prompts behind it", async () => {
    const { chat } = await start()
    const turns = [chat.prompt("say one; hang"), chat.prompt("two")]
    await untilSnapshot(chat, replyOf)
    await chat.cancel()
    expect(await Promise.all(turns)).toMatchObject([{ stopReason: "cancelled" }, { stopReason: "cancelled" }])
    expect(chat.snapshot()).toMatchObject({ waiting: [], turns: [{ stopReason: "cancelled" }] })
  })

  test("a turn that breaks, and a prompt that is refused, say why", async () => {
    const { chat } = await start()
    expect((await chat.prompt("fail")).stopReason).toBe("error")
    expect(chat.snapshot().session.error?.error?.message).toBe("the model failed")
    await expect(chat.prompt("refuse")).rejects.toThrow("the prompt is refused")
    expect(chat.snapshot()).toMatchObject({ error: { code: -32602 }, session: { state: "idle" } })
    await chat.prompt("three")
    expect(outline(chat.snapshot()).at(-1)).toEqual(echoed("three")[0])
    expect(outline((await Conversation.watch(connect(), chat.sessionId)).snapshot())).toEqual(outline(chat.snapshot()))
  })

  test("an agent that wants a login gets one, and then opens the session", async () => {
    const { chat } = await start(["--auth"])
    expect(chat.snapshot()).toMatchObject({ sessionId: "", login: { methods: [{ id: "key", name: "Key" }] } })
    await expect(chat.prompt("early")).rejects.toThrow("Authentication required")
    await expect(chat.login("other")).rejects.toThrow()
    expect(chat.snapshot().login).not.toBeNull()
    await chat.login("key")
    expect(chat.snapshot().login).toBeNull()
    await chat.prompt("one")
    expect(outline(chat.snapshot())).toEqual(echoed("one"))
  })

  test("closing before the login leaves no agent", async () => {
    const { chat, port } = await start(["--auth"])
    const { agentId } = chat.snapshot()
    chat.close()
    await until(async () => (await port.agents()).every((agent) => agent.agentId !== agentId))
    await expect(chat.login("key")).rejects.toThrow("closed")
  })

  test("setConfigOption shows in every window, and a bad value changes nothing", async () => {
    const { chat } = await start()
    const watcher = await Conversation.watch(connect(), chat.sessionId)
    expect(valuesOf(chat.snapshot()).model).toBe("small")
    await chat.setConfigOption("model", "large")
    await expect(chat.setConfigOption("model", "huge")).rejects.toThrow("no such value")
    expect(valuesOf(chat.snapshot()).model).toBe("large")
    await untilSnapshot(watcher, (snapshot) => valuesOf(snapshot).model === "large")
  })

  test("an option that was not offered answers nothing", async () => {
    const { chat } = await start()
    void chat.prompt("ask")
    const { key } = await untilSnapshot(chat, ({ pending }) => pending[0])
    await expect(chat.answer(key, "always")).rejects.toThrow("the options are allow, reject")
    expect(chat.snapshot().pending).toHaveLength(1)
  })

  test("markRead turns done into idle", async () => {
    const { chat } = await start()
    await chat.prompt("one")
    expect(chat.snapshot().runState?.state).toBe("done")
    await chat.markRead()
    expect(chat.snapshot().runState?.state).toBe("idle")
  })

  test("switchEngine cancels the turn, stops the agent, and carries a transcript within its budget", async () => {
    const { chat, port } = await start()
    const former = chat.snapshot()
    await chat.prompt("flood 500")
    const turn = chat.prompt("ask")
    await untilSnapshot(chat, ({ pending }) => pending[0])
    await chat.switchEngine({ engine: engine === "v1" ? "v2" : "v1" }, { budget: 200 })
    expect((await turn).stopReason).toBe("cancelled")
    expect(await port.agentForSession(former.sessionId)).toBeNull()
    const { carried, pending } = chat.snapshot()
    expect(pending).toEqual([])
    expect(carried).toHaveLength(200)
    expect(carried).toMatch(/left out.*499.*User: ask/s)
    // The scripted agent says whatever it was sent.
    await chat.prompt("next")
    expect(replyOf(chat.snapshot())).toContain(carried)
    const reloaded = (await Conversation.watch(connect(), chat.sessionId)).snapshot()
    expect(reloaded.carried).toBe(carried)
    expect(outline(reloaded)).toEqual([["user: next", expect.any(String)]])
    await chat.prompt("last")
    expect(replyOf(chat.snapshot())).toBe("last")
  })

  test("a reload between switchEngine and the next prompt loses neither transcript nor title", async () => {
    const { chat, port } = await start()
    await chat.prompt("title Fruit; say pineapple")
    await chat.switchEngine({ engine: "v2" })
    await chat.switchEngine({ engine: "v1" })
    const reloaded = await Conversation.attach(connect(), chat.sessionId)
    expect(reloaded.snapshot().carried).toContain("Agent: pineapple")
    await reloaded.prompt("next")
    expect(replyOf(reloaded.snapshot())).toContain("Agent: pineapple")
    await chat.takeOver()
    await chat.prompt("title Other; say last")
    expect(replyOf(chat.snapshot())).toBe("last")
    expect((await port.sessions())[0]?.title).toBe("Fruit")
  })

  test("a restarted agent is given the options that the user sees", async () => {
    const { chat } = await start()
    await chat.prompt("one")
    await chat.setConfigOption("model", "large")
    await chat.stop()
    await chat.prompt("two")
    expect(chat.snapshot().error).toBeNull()
    expect(valuesOf(chat.snapshot()).model).toBe("large")
  })

  test("sessionLifecycle gives more than a page", async () => {
    const { chat, port } = await start()
    const tools = Array.from({ length: 2100 }, (_, id) => ({ sessionUpdate: "tool_call_update", toolCallId: `t${id}` }))
    await chat.prompt(tools.map((tool) => `update ${JSON.stringify(tool)}`).join(";"))
    expect(await port.sessionLifecycle(chat.sessionId)).toHaveLength(2101)
  })

  test("switchEngine to an engine that does not start changes nothing", async () => {
    const { chat } = await start()
    await chat.prompt("one")
    await expect(chat.switchEngine({ engine: "nothing" })).rejects.toThrow("unknown engine nothing")
    await chat.prompt("two")
    expect(outline(chat.snapshot())).toEqual(echoed("one", "two"))
  })

  test("a turn with its question goes on through a crash of the runtime", async () => {
    const { chat } = await start()
    const turn = chat.prompt("flood 100; ask; flood 100")
    const { key } = await untilSnapshot(chat, ({ pending }) => pending[0])
    await rig.restart()
    await chat.answer(key, "allow")
    expect((await turn).stopReason).toBe("end_turn")
    expect(replyOf(chat.snapshot())).toBe(`${counted(100)}allow${counted(100)}`)
    expect(chat.snapshot()).toMatchObject({ owned: true, pending: [], error: null })
  })
})

test("an unknown session, engine or agent that exits at once is named", async () => {
  await expect(Conversation.attach(connect(), "nothing")).rejects.toThrow("no session nothing")
  await expect(Conversation.start(connect(), { engine: "nothing" })).rejects.toThrow("unknown engine nothing")
  await expect(Conversation.start(connect(), { engine: "v1", args: ["--exit", "2"] })).rejects.toThrow("giving up")
})

test("a v1 mode is an option", async () => {
  const chat = await Conversation.start(connect(), { engine: "v1", cwd: rig.dir })
  await chat.setConfigOption("mode", "auto")
  expect(valuesOf(chat.snapshot())).toEqual({ model: "small", mode: "auto" })
})

test("a replay that fails leaves the conversation as it was", async () => {
  const puppet = await Puppet.prepare(rig)
  const port = connect()
  const chat = await Conversation.start(port, puppet.launch)
  const turn = chat.prompt("one")
  const endTurn = await puppet.expect("session/prompt")
  puppet.say("one")
  endTurn({ result: { stopReason: "end_turn" } })
  await turn
  const load = port.sessionLoad(chat.snapshot().agentId ?? "", chat.sessionId, rig.dir)
  const endLoad = await puppet.expect("session/load")
  puppet.say("half a replay")
  await untilSnapshot(chat, (snapshot) => replyOf(snapshot) === "half a replay")
  endLoad({ error: { code: -32603, message: "unreadable" } })
  await expect(load).rejects.toThrow("unreadable")
  await untilSnapshot(chat, (snapshot) => replyOf(snapshot) === "one")
  expect(outline(chat.snapshot())).toEqual(echoed("one"))
  expect(chat.snapshot().session.restoring).toBe(false)
})

test("a subagent's session is shown with its true state, live and from history", async () => {
  const puppet = await Puppet.prepare(rig)
  const chat = await Conversation.start(connect(), puppet.launch)
  const child = crypto.randomUUID()
  const report = (state: string) =>
    puppet.update({ sessionUpdate: "subagent_update", sessionId: child, state: { state } })
  async function expectChild(state: string, lines: string[]) {
    await untilSnapshot(chat, ({ subagents }) => {
      const view = subagents[child]
      return view?.session.state === state && replyOf(view)
    })
    for (const each of [chat, await Conversation.watch(connect(), chat.sessionId)]) {
      const views = Object.values(each.snapshot().subagents)
      expect(views.map((view) => [view.session.state, outline(view)])).toEqual([[state, [lines]]])
    }
  }
  report("running")
  puppet.update({ sessionUpdate: "tool_call", toolCallId: "t", title: "Search", status: "in_progress" }, child)
  puppet.say("looking", child)
  await expectChild("running", ["tool: in_progress", "assistant: looking"])
  puppet.update({ sessionUpdate: "tool_call_update", toolCallId: "t", status: "failed" }, child)
  report("idle")
  await expectChild("idle", ["tool: failed", "assistant: looking"])
})

test("a watcher can switch the engine of a session only when no agent holds it", async () => {
  const chat = await Conversation.start(connect(), { engine: "v1", cwd: rig.dir })
  await chat.prompt("one")
  const watcher = await Conversation.watch(connect(), chat.sessionId)
  await expect(watcher.switchEngine({ engine: "v2" })).rejects.toMatchObject({ data: { reason: "not_owner" } })
  await chat.stop()
  await untilSnapshot(watcher, ({ agentId }) => agentId === null)
  await watcher.switchEngine({ engine: "v2" })
  expect(watcher.snapshot()).toMatchObject({ engine: "v2", owned: true, carried: "User: one\n\nAgent: one" })
})

test("without a cwd, the agent is given the runtime's, as an absolute path", async () => {
  const record = join(rig.folder(), "record")
  const chat = await Conversation.start(connect(), { engine: "v1", args: ["--record", record] })
  const frames = readFileSync(record, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(JSON.parse(line).line))
  expect(frames.find(({ method }) => method === "session/new").params.cwd).toBe(rig.dir)
  expect(chat.snapshot().runState?.cwd).toBe(rig.dir)
})

describe.each([
  ["ends in order", () => rig.kill("SIGTERM")],
  ["is killed and loses its state", () => rig.kill().then(() => rmSync(rig.state, { recursive: true }))],
])("when the runtime %s", (_, end) => {
  test("the open turn fails, its question closes, and the next prompt resumes the session", async () => {
    const chat = await Conversation.start(connect(), { engine: "v2", cwd: rig.dir })
    await chat.prompt("one")
    const turn = chat.prompt("ask").catch((error) => error)
    await untilSnapshot(chat, ({ pending }) => pending[0])
    await end()
    await rig.launch()
    expect(await turn).toBeInstanceOf(Error)
    await untilSnapshot(chat, ({ agentId, pending, session }) => !agentId && !pending[0] && session.state === "idle")
    expect(outline(chat.snapshot())).toEqual([...echoed("one"), ["user: ask"]])
    await chat.prompt("two")
    expect(outline(chat.snapshot())).toEqual([...echoed("one"), ["user: ask"], ...echoed("two")])
    expect(outline((await Conversation.watch(connect(), chat.sessionId)).snapshot())).toEqual(outline(chat.snapshot()))
  })
})

test("handlers answer the agent's other requests, in the owner's window only", async () => {
  const puppet = await Puppet.prepare(rig)
  const calls: string[] = []
  const optionsOf = (content: string) => ({
    handlers: { "fs/read_text_file": () => calls.push(content) && { content } },
  })
  const chat = await Conversation.start(connect(), puppet.launch, optionsOf("owner"))
  const port = connect()
  await Conversation.watch(port, chat.sessionId, optionsOf("watcher"))
  puppet.write({ id: 1, method: "fs/read_text_file", params: { sessionId: chat.sessionId, path: "/x" } })
  expect(await until(() => puppet.answers[0])).toMatchObject({ result: { content: "owner" } })
  await port.ping()
  expect(calls).toEqual(["owner"])
})
