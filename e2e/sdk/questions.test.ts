// No question is lost, doubled or left behind, whichever way an application is wired.

import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import {
  type Agent,
  AgentRequests,
  Agents,
  Conversation,
  type PendingRequest,
  type RuntimeLaunch,
  type WebSocketRuntimeClient,
} from "@alwith/api"
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { counted, INFO, pidOf, Rig, text, turnOf, until } from "../harness/index.ts"
import { PUPPET, Puppet } from "./puppet.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ engines: { puppet: PUPPET } })
})
afterAll(() => rig.dispose())

const ALLOW = { outcome: { outcome: "selected", optionId: "allow" } } as const

/** One window of an application, on a connection of its own. */
interface Window {
  port: WebSocketRuntimeClient
  sessionId: string
  pending(): PendingRequest[]
  prompt(script: string): Promise<{ stopReason: string | null }>
  allow(key: string): Promise<void>
  cancel(): Promise<void>
}

type Open = (port: WebSocketRuntimeClient, from: RuntimeLaunch | string) => Promise<Window>

const withConversation: Open = async (port, from) => {
  const chat = await (typeof from === "string" ? Conversation.attach(port, from) : Conversation.start(port, from))
  return {
    port,
    sessionId: chat.sessionId,
    pending: () => chat.snapshot().pending,
    prompt: (script) => chat.prompt(script),
    allow: (key) => chat.answer(key, "allow"),
    cancel: () => chat.cancel(),
  }
}

const withAgents: Open = async (port, from) => {
  const agents = new Agents(port, { info: INFO })
  const attached = typeof from === "string" ? await agents.attach(from) : null
  const agent: Agent = attached?.agent ?? (await agents.start(crypto.randomUUID(), from as RuntimeLaunch))
  const sessionId = typeof from === "string" ? from : (await port.sessionNew(agent.agentId, rig.dir)).sessionId
  const requests = new AgentRequests((...answer) => agent.respond(...answer))
  requests.receiveAll(attached?.info.pendingAgentRequests ?? [])
  agent.onAgentRequest((request) => requests.receive(request))
  agent.onNotification((method, params) => requests.onNotification(method, params))
  agent.onGone(() => requests.release())
  await port.onRequestSettled(({ agentId, id }) => agentId === agent.agentId && requests.settled(id))
  return {
    port,
    sessionId,
    pending: () => requests.pending,
    prompt: (script) => agent.prompt(sessionId, script),
    allow: (key) => requests.answer(key, ALLOW),
    cancel() {
      requests.cancelSession(sessionId)
      return agent.notify("session/cancel", { sessionId })
    },
  }
}

const stateOf = async ({ port, sessionId }: Window) =>
  (await port.runStates()).find((state) => state.sessionId === sessionId)

describe.each([
  ["Agents", withAgents],
  ["Conversation", withConversation],
])("through %s", (_, wire) => {
  function open(from: RuntimeLaunch | string): Promise<Window> {
    const port = rig.connect()
    onTestFinished(() => port.close())
    return wire(port, from)
  }

  /** A window whose turn waits on a question. */
  async function asking(engine: string, script = "ask") {
    const record = join(rig.folder(), "record")
    const window = await open({ engine, cwd: rig.dir, args: ["--record", record] })
    const turn = window.prompt(script).catch((error) => error)
    const { key } = await until(() => window.pending()[0])
    const answers = () =>
      readFileSync(record, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
        .flatMap(({ direction, line }) => (direction === "out" && JSON.parse(line).result) || [])
    return { window, turn, key, answers }
  }

  describe.each(["v1", "v2"])("on %s", (engine) => {
    test("after a reload the permission shows once, and never again once answered", async () => {
      const { window, answers } = await asking(engine, "ask; hang")
      window.port.close()
      const reloaded = await open(window.sessionId)
      expect(reloaded.pending()).toMatchObject([{ kind: "permission", params: { title: "Do the thing" } }])
      await reloaded.allow(reloaded.pending()[0]?.key ?? "")
      expect(reloaded.pending()).toEqual([])
      reloaded.port.close()
      expect((await open(window.sessionId)).pending()).toEqual([])
      await until(() => answers().length)
      expect(answers()).toEqual([ALLOW])
    })

    test("a questionnaire is there after a reload too", async () => {
      const { window } = await asking(engine, "form")
      window.port.close()
      expect((await open(window.sessionId)).pending()).toMatchObject([{ kind: "elicitation" }])
    })

    test("when two windows answer, the agent gets one answer and both dialogs close", async () => {
      const { window, key, turn, answers } = await asking(engine)
      const other = await open(window.sessionId)
      await Promise.allSettled([window.allow(key), other.allow(other.pending()[0]?.key ?? "")])
      expect(await turn).toMatchObject({ stopReason: "end_turn" })
      await until(() => window.pending().length + other.pending().length === 0)
      expect(answers()).toEqual([ALLOW])
    })

    test.each([
      ["ask", { outcome: { outcome: "cancelled" } }],
      ["form", { action: "cancel" }],
    ])("Stop during %s leaves no dialog", async (script, answer) => {
      const { window, turn, answers } = await asking(engine, `${script}; hang`)
      await window.cancel()
      expect(await turn).toMatchObject({ stopReason: "cancelled" })
      expect(window.pending()).toEqual([])
      expect(answers()).toEqual([answer])
      expect(await stateOf(window)).toMatchObject({ state: "done" })
    })

    test("the agent's death leaves no dialog", async () => {
      const { window, turn } = await asking(engine, "stderr last words; ask")
      process.kill(await pidOf(window.port, (await window.port.agentForSession(window.sessionId)) ?? ""), "SIGKILL")
      expect((await turn).message).toContain("last words")
      await until(() => window.pending().length === 0)
      expect(await stateOf(window)).toMatchObject({ interruption: "agent exited" })
    })

    test("another session of the agent streams while one waits", async () => {
      const { window, key, turn } = await asking(engine)
      const agentId = (await window.port.agentForSession(window.sessionId)) ?? ""
      const { sessionId } = await window.port.sessionNew(agentId, rig.dir)
      expect((await turnOf(window.port, agentId, sessionId, "flood 100")).said).toBe(counted(100))
      expect(window.pending().map((pending) => pending.key)).toEqual([key])
      await window.allow(key)
      expect(await turn).toMatchObject({ stopReason: "end_turn" })
    })
  })

  async function puppetAsking() {
    const puppet = await Puppet.prepare(rig)
    const window = await open(puppet.launch)
    const turn = window.prompt("go").catch((error) => error)
    const endTurn = await puppet.expect("session/prompt")
    puppet.ask(0, "first")
    const { key } = await until(() => window.pending()[0])
    return { puppet, window, turn, endTurn, key }
  }

  test("a turn that breaks leaves no dialog", async () => {
    const { window, turn, endTurn } = await puppetAsking()
    endTurn({ error: { code: -32603, message: "broken" } })
    expect(await turn).toMatchObject({ stopReason: "error", error: { message: "broken" } })
    expect(window.pending()).toEqual([])
    expect(await stateOf(window)).toMatchObject({ state: "done" })
  })

  test("a withdrawn question is answered once, and a late click approves nothing under its id", async () => {
    const { puppet, window, key } = await puppetAsking()
    puppet.write({ method: "$/cancel_request", params: { requestId: 0 } })
    await until(() => puppet.answers[0])
    puppet.ask(0, "second")
    const second = await until(() => window.pending().find(({ params }) => Object(params).title === "second"))
    await window.allow(key)
    expect(window.pending()).toEqual([second])
    expect(await stateOf(window)).toMatchObject({ state: "requires_action" })
    await window.allow(second.key)
    await until(() => puppet.answers[1])
    expect(puppet.answers).toMatchObject([{ error: { code: -32800 } }, { result: ALLOW }])
  })

  test("a click that is still on its way approves nothing when its id has been used again", async () => {
    const puppet = await Puppet.prepare(rig)
    const relay = await rig.relay()
    const window = await wire(rig.connect({}, relay.url), puppet.launch)
    puppet.ask(0, "first")
    const { key } = await until(() => window.pending()[0])
    const watcher = await Conversation.watch(rig.connect(), window.sessionId)
    relay.swallow("toRuntime", "toClient")
    const clicked = window.allow(key)
    puppet.write({ method: "$/cancel_request", params: { requestId: 0 } })
    await until(() => puppet.answers[0])
    puppet.ask(0, "second")
    await until(() => Object(watcher.snapshot().pending[0]?.params).title === "second")
    relay.cut()
    await clicked
    expect(window.pending()).toMatchObject([{ params: { title: "second" } }])
    expect(puppet.answers).toHaveLength(1)
  })

  test("the ids 0 and '0' are two questions", async () => {
    const { puppet, window } = await puppetAsking()
    puppet.ask("0", "second")
    await window.allow((await until(() => window.pending()[1])).key)
    await until(() => puppet.answers[0])
    expect(puppet.answers).toMatchObject([{ id: "0" }])
    expect(window.pending()).toMatchObject([{ params: { title: "first" } }])
  })

  test("a request that nobody handles is answered as unknown", async () => {
    const { puppet } = await puppetAsking()
    puppet.write({ id: 1, method: "fs/read_text_file", params: { sessionId: puppet.sessionId, path: "/x" } })
    expect(await until(() => puppet.answers[0])).toMatchObject({ id: 1, error: { code: -32601 } })
  })
})

test.each(["v1", "v2"])("on %s, loading a session in mid-turn is refused and the turn goes on", async (engine) => {
  const port = rig.connect()
  const gate = join(rig.folder(), "gate")
  await port.start(engine, { engine, cwd: rig.dir })
  const { sessionId } = await port.sessionNew(engine, rig.dir)
  const turn = port.prompt(engine, sessionId, text(`wait ${gate}`))
  await expect(port.sessionLoad(engine, sessionId, rig.dir)).rejects.toMatchObject({ data: { reason: "turn_running" } })
  writeFileSync(gate, "")
  expect((await turn).stopReason).toBe("end_turn")
})
