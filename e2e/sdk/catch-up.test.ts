// A transport of the application's own, which repeats and loses events: the client puts them right from history.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { Conversation, FrameRuntimeClient, type RuntimeGap } from "@alwith/api"
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest"
import { BINARY, counted, outline, Rig, text, turnOf, until, untilSnapshot } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
})
afterAll(() => rig.dispose())

type Frame = { type?: string; sequence?: number }

class LossyClient extends FrameRuntimeClient {
  /** How many times a frame is delivered. */
  copies: (frame: Frame) => number = () => 1
  /** The method of each request so far. */
  readonly methods: string[] = []
  readonly #child

  constructor(flags: string[] = []) {
    super()
    const env = { ALWITH_RUNTIME_ENGINES: JSON.stringify(rig.engines), ALWITH_RUNTIME_JOURNAL: rig.folder() }
    const child = spawn(BINARY, flags, { env, stdio: ["pipe", "pipe", "inherit"] })
    this.#child = child
    createInterface(child.stdout).on("line", (line) => {
      for (let left = this.copies(JSON.parse(line)); left > 0; left--) this.receiveLine(line)
    })
    const closed = once(child, "close").then(() => this.disconnected("the runtime exited"))
    onTestFinished(() => {
      child.stdin.end()
      return closed
    })
  }

  /** Loses every event until the function returned is called, which then says so. */
  lag(): () => void {
    this.copies = ({ type }) => (type ? 0 : 1)
    return () => {
      this.copies = () => 1
      this.receiveLine('{"type":"lagged","dropped":1}')
    }
  }

  protected sendLine(line: string): void {
    this.methods.push(JSON.parse(line).method)
    this.#child.stdin.write(`${line}\n`)
  }
}

async function setUp(flags?: string[]) {
  const port = new LossyClient(flags)
  await port.start("a", { engine: "v2", cwd: rig.dir })
  const { sessionId } = await port.sessionNew("a", rig.dir)
  const gaps: RuntimeGap[] = []
  const sequences: (number | undefined)[] = []
  port.onGap((gap) => gaps.push(gap))
  await port.onAcpNotification(({ sequence }) => sequences.push(sequence))
  return { port, sessionId, gaps, sequences }
}

test("repeats are dropped", async () => {
  const { port, sessionId } = await setUp()
  port.copies = () => 2
  expect((await turnOf(port, "a", sessionId, "flood 100")).said).toBe(counted(100))
})

test("what a jump skips is fetched, over several pages, before the turn resolves", async () => {
  const { port, sessionId, gaps } = await setUp()
  port.copies = ({ sequence = 0 }) => ((sequence > 10 && sequence < 4500) || sequence === 4700 ? 0 : 1)
  expect((await turnOf(port, "a", sessionId, "flood 5000")).said).toBe(counted(5000))
  expect(gaps).toEqual([])
})

test("after lagged, an open permission is delivered, and an answered one is neither a dialog nor a gap", async () => {
  const { port, sessionId, gaps } = await setUp()
  const asked: unknown[] = []
  await port.onAcpAgentRequest(({ id }) => asked.push(id))
  const isOpen = (id: number) => async () => (await port.attachSession(sessionId))?.pendingAgentRequests[0]?.id === id
  const allow = (id: number) => port.acpRespond("a", id, { outcome: { outcome: "selected", optionId: "allow" } })
  const recover = port.lag()
  const turn = turnOf(port, "a", sessionId, "ask; ask")
  await until(isOpen(0))
  await allow(0)
  await until(isOpen(1))
  recover()
  await until(() => asked.length)
  await allow(1)
  expect((await turn).said).toBe("allowallow")
  expect({ asked, gaps }).toEqual({ asked: [1], gaps: [] })
})

test("what retention has removed is a gap, and the rest follows in order", async () => {
  const { port, sessionId, gaps, sequences } = await setUp(["--max-session-history", "256KiB"])
  const recover = port.lag()
  await port.prompt("a", sessionId, text("noise 3000 1000"))
  await until(async () => (await port.sessionEvents(sessionId, undefined, 1))[0]?.sequence)
  recover()
  await port.ping()
  const last = (await port.sessionHistory(sessionId, { beforeSequence: 1e9, limit: 1 }))[0]?.sequence ?? 0
  const missing = gaps.flatMap(({ from, to }) => Array.from({ length: to - from + 1 }, (_, at) => from + at))
  expect(gaps[0]).toMatchObject({ sessionId, from: 1 })
  expect([...missing, ...sequences].sort((a = 0, b = 0) => a - b)).toEqual(
    Array.from({ length: last }, (_, at) => at + 1),
  )
  expect(sequences).toEqual(sequences.toSorted((a = 0, b = 0) => a - b))
  expect(sequences.at(-1)).toBe(last)
})

test("the past of a session that is seen for the first time is not fetched", async () => {
  const port = rig.connect()
  await port.start("a", { engine: "v2", cwd: rig.dir })
  const { sessionId } = await port.sessionNew("a", rig.dir)
  await port.prompt("a", sessionId, text("earlier"))
  const late = rig.connect()
  await late.attachSession(sessionId)
  expect((await turnOf(late, "a", sessionId, "later")).said).toBe("later")
})

test("an exit and a run state that were lost are worked out after lagged", async () => {
  const { port, sessionId } = await setUp()
  const heard: unknown[] = []
  await port.onExit(({ agentId }) => heard.push(agentId))
  await port.onRunStates((states) => heard.push(states[0]?.interruption))
  const recover = port.lag()
  await port.prompt("a", sessionId, text("exit 1")).catch(() => {})
  recover()
  await until(() => heard.length >= 2)
  expect(heard.slice(0, 2)).toEqual(["a", "agent exited"])
})

test("a conversation recovers its text and its question after lagged", async () => {
  const port = new LossyClient()
  const chat = await Conversation.start(port, { engine: "v1", cwd: rig.dir })
  await chat.prompt("one")
  const recover = port.lag()
  const turn = chat.prompt("say two; ask")
  await until(async () => (await port.runStates())[0]?.state === "requires_action")
  recover()
  await untilSnapshot(chat, ({ runState, pending }) => runState?.state === "requires_action" && pending[0])
  const unsubscribe = chat.subscribe(({ pending: [first] }) => first && chat.answer(first.key, "allow"))
  await turn.finally(unsubscribe)
  expect(outline(chat.snapshot())).toEqual([
    ["user: one", "assistant: one"],
    ["user: say two; ask", "assistant: twoallow"],
  ])
})

test("after lagged, a conversation reads the compact form and not every frame that it missed", async () => {
  const port = new LossyClient()
  const chat = await Conversation.open(port, { launch: { engine: "v2", cwd: rig.folder() } })
  await chat.prompt("one")
  const recover = port.lag()
  await (await chat.send("flood 1000")).result
  recover()
  await chat.prompt("two")
  expect(outline(chat.snapshot()).map((turn) => turn[1])).toEqual(
    ["one", counted(1000), "two"].map((said) => `assistant: ${said}`),
  )
  expect(port.methods).not.toContain("sessionEvents")
})

test("bulky events are sent only while they have a listener", async () => {
  const { port, sessionId } = await setUp()
  const types = new Set<string | undefined>()
  port.copies = ({ type }) => (types.add(type) ? 1 : 0)
  const bulkyInTurn = async () => {
    await port.ping()
    types.clear()
    await port.prompt("a", sessionId, text("hello"))
    return ["inbound", "wire"].filter((type) => types.has(type))
  }
  expect(await bulkyInTurn()).toEqual([])
  const unsubscribe = await port.onInbound(() => {})
  expect(await bulkyInTurn()).toEqual(["inbound"])
  unsubscribe()
  expect(await bulkyInTurn()).toEqual([])
})

test("a listener that throws harms no other", async () => {
  const { port, sessionId } = await setUp()
  const logged = vi.spyOn(console, "error").mockImplementation(() => {})
  onTestFinished(() => logged.mockRestore())
  await port.onAcpNotification(() => {
    throw new Error("careless")
  })
  expect((await turnOf(port, "a", sessionId, "flood 3")).said).toBe(counted(3))
  expect(logged).toHaveBeenCalled()
})

test("run states are sent only while they have a listener", async () => {
  const { port, sessionId } = await setUp()
  let sent = 0
  port.copies = ({ type }) => {
    if (type === "runStates") sent++
    return 1
  }
  async function sentInTurn(): Promise<number> {
    await port.ping()
    sent = 0
    await port.prompt("a", sessionId, text("hello"))
    return sent
  }
  expect(await sentInTurn()).toBe(0)
  const unsubscribe = await port.onRunStates(() => {})
  expect(await sentInTurn()).toBeGreaterThan(0)
  unsubscribe()
  expect(await sentInTurn()).toBe(0)
})

test("after lagged, run states are fetched only for a listener", async () => {
  const { port } = await setUp()
  port.lag()()
  await until(() => port.methods.includes("agents"))
  await port.agents()
  await port.ping()
  expect(port.methods).not.toContain("runStates")
  const heard = vi.fn()
  await port.onRunStates(heard)
  port.lag()()
  await until(() => port.methods.includes("runStates") && heard.mock.calls.length)
})
