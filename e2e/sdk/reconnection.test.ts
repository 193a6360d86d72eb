// What a WebSocket client's callers see when the connection or the runtime breaks: as little as possible.

import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import {
  AgentGoneError,
  Agents,
  type RuntimeAcpAgentRequest,
  type RuntimeFrame,
  WebSocketRuntimeClient,
  type WebSocketRuntimeClientOptions,
} from "@alwith/api"
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from "vitest"
import { counted, INFO, pidOf, Rig, text, turnOf, until } from "../harness/index.ts"

let rig: Rig
beforeEach(async () => {
  rig = await Rig.start({ flags: ["--max-frame", "1MiB"] })
})
afterEach(() => rig.dispose())

/** A client behind a relay, with a session of the agent `a`. */
async function setUp(engine = "v2", options?: WebSocketRuntimeClientOptions) {
  const relay = await rig.relay()
  const port = rig.connect(options, relay.url)
  const record = join(rig.folder(), "record")
  await port.start("a", { engine, cwd: rig.dir, args: ["--record", record] })
  const { sessionId } = await port.sessionNew("a", rig.dir)
  const states: string[] = []
  port.onConnectionChange((state) =>
    states.push(state.status === "connected" ? `resumed ${state.resumed}` : state.status),
  )
  const promptsReceived = () => readFileSync(record, "utf8").split("session/prompt").length - 1
  return { relay, port, sessionId, states, promptsReceived, gate: join(rig.folder(), "gate") }
}

describe.each(["v1", "v2"])("on %s", (engine) => {
  test("a prompt that never reached the runtime runs once", async () => {
    const { relay, port, sessionId, states, promptsReceived } = await setUp(engine)
    relay.swallow("toRuntime")
    const turn = port.prompt("a", sessionId, text("hello"))
    await until(() => relay.swallowed.includes("toRuntime"))
    relay.cut()
    expect((await turn).stopReason).toBe("end_turn")
    expect(promptsReceived()).toBe(1)
    expect(states).toEqual(["reconnecting", "resumed true"])
  })

  test.each(["running", "done"])("a prompt that was %s when the socket broke runs once", async (state) => {
    const { relay, port, sessionId, promptsReceived, gate } = await setUp(engine)
    const watcher = rig.connect()
    let said = ""
    await port.onAcpNotification(({ params }) => {
      const { update } = Object(params)
      if (update.sessionUpdate === "agent_message_chunk") said += update.content.text
    })
    relay.swallow("toClient")
    if (state === "done") writeFileSync(gate, "")
    const turn = port.prompt("a", sessionId, text(`say one; wait ${gate}; say two`))
    await until(async () => (await watcher.runStates())[0]?.state === state)
    relay.cut()
    await until(() => said)
    writeFileSync(gate, "")
    expect((await turn).stopReason).toBe("end_turn")
    expect(said).toBe("onetwo")
    expect(promptsReceived()).toBe(1)
  })

  test("a flood arrives whole and in order through many cuts", async () => {
    const { relay, port, sessionId } = await setUp(engine)
    let frames = 0
    await port.onAcpNotification(() => ++frames % 2000 === 0 && relay.cut())
    expect((await turnOf(port, "a", sessionId, "flood 20000")).said).toBe(counted(20_000))
    expect(relay.accepted).toBeGreaterThan(1)
  })

  test("a killed runtime costs neither a frame, the open permission nor the agent", async () => {
    const { port, sessionId, states, gate } = await setUp(engine)
    const pid = await pidOf(port, "a")
    const requests: RuntimeAcpAgentRequest[] = []
    await port.onAcpAgentRequest((request) => requests.push(request))
    const turn = turnOf(port, "a", sessionId, `wait ${gate}; flood 3000; ask`)
    await until(async () => (await port.runStates())[0]?.state === "running")
    await rig.kill()
    writeFileSync(gate, "")
    await rig.launch()
    const { id, position } = await until(() => requests[0])
    await rig.kill()
    const answered = port.acpRespond(
      "a",
      id,
      { outcome: { outcome: "selected", optionId: "allow" } },
      undefined,
      position,
    )
    await rig.launch()
    await answered
    expect(await turn).toMatchObject({ stopReason: "end_turn", said: `${counted(3000)}allow` })
    expect(requests).toHaveLength(1)
    expect(await pidOf(port, "a")).toBe(pid)
    expect(states).toEqual(["reconnecting", "resumed true", "reconnecting", "resumed true"])
  })
})

test("the new socket keeps its agents when the old one closes late", async () => {
  const { relay, port, sessionId, states } = await setUp()
  const owner = (await port.runStates())[0]?.owner
  const closeOld = relay.cutClients()
  await until(() => states.includes("resumed true"))
  closeOld()
  expect((await turnOf(port, "a", sessionId, "drip 5 20")).said).toBe(counted(5))
  expect((await port.runStates())[0]?.owner).toBe(owner)
})

test("a runtime that goes silent without closing is left for a new socket", async () => {
  const { relay, port, sessionId } = await setUp("v2", { silenceTimeoutMs: 2000 })
  const reasons: string[] = []
  port.onConnectionChange((state) => "reason" in state && reasons.push(state.reason))
  relay.swallow("toClient", "toRuntime")
  expect((await port.prompt("a", sessionId, text("hello"))).stopReason).toBe("end_turn")
  expect(reasons[0]).toContain("went silent")
})

test("heartbeats keep a quiet connection up", async () => {
  const { port, sessionId, states } = await setUp("v2", { silenceTimeoutMs: 4000 })
  await port.prompt("a", sessionId, text("sleep 6000"))
  expect(states).toEqual([])
})

test("a new socket is sent run states only if they have a listener", async () => {
  const relay = await rig.relay()
  let sent = 0
  class Counting extends WebSocketRuntimeClient {
    protected override receiveFrame(frame: RuntimeFrame): void {
      if ("type" in frame && frame.type === "runStates") sent++
      super.receiveFrame(frame)
    }
  }
  const port = new Counting(relay.url, rig.token)
  onTestFinished(() => port.close())
  await port.start("a", { engine: "v2", cwd: rig.dir })
  const { sessionId } = await port.sessionNew("a", rig.dir)
  relay.cut()
  await port.prompt("a", sessionId, text("hello"))
  expect(sent).toBe(0)
  const states: unknown[] = []
  await port.onRunStates(([first]) => states.push(first?.state))
  relay.cut()
  await port.markRead(sessionId)
  await until(() => states.at(-1) === "idle")
})

test("a wiped runtime is reported, and nothing is skipped because of old numbers", async () => {
  const { port, sessionId, states } = await setUp()
  const agent = (await new Agents(port, { info: INFO }).attach(sessionId))?.agent
  await turnOf(port, "a", sessionId, "flood 50")
  const open = port.prompt("a", sessionId, text("hang")).catch((error) => error)
  await until(async () => (await port.runStates())[0]?.state === "running")
  await rig.kill()
  rmSync(rig.state, { recursive: true })
  await rig.launch()

  expect(await open).toMatchObject({ code: -32001 })
  expect(states).toEqual(["reconnecting", "resumed false"])
  await agent?.exited
  await expect(agent?.request("_echo")).rejects.toBeInstanceOf(AgentGoneError)
  await port.start("a", { engine: "v2", cwd: rig.dir })
  await port.sessionResume("a", sessionId, rig.dir)
  expect((await turnOf(port, "a", sessionId, "flood 5")).said).toBe(counted(5))
})

test("a client gives up when its time is over", async () => {
  const { relay, port, sessionId, states } = await setUp("v2", { giveUpAfterMs: 500 })
  const open = port.prompt("a", sessionId, text("hang")).catch((error) => error)
  relay.refusing = true
  relay.cut()
  expect(await open).toMatchObject({ code: -32001, message: expect.stringContaining("gave up after 0.5 s") })
  await expect(port.ping()).rejects.toMatchObject({ code: -32001 })
  expect(states).toEqual(["reconnecting", "closed"])
})

test("close fails the open requests, and leaves the agent without an owner", async () => {
  const { port, sessionId } = await setUp()
  const open = port.prompt("a", sessionId, text("hang")).catch((error) => error)
  port.close()
  expect(await open).toMatchObject({ code: -32001 })
  const other = rig.connect()
  await until(async () => (await other.runStates())[0]?.owner === "")
  expect(await other.agentForSession(sessionId)).toBe("a")
})

test("a request over the limit of a frame fails alone", async () => {
  const { port, sessionId, gate } = await setUp()
  const turn = port.prompt("a", sessionId, text(`wait ${gate}`))
  await expect(port.acpRequest("a", "_echo", { text: "x".repeat(2 << 20) })).rejects.toMatchObject({
    data: { reason: "limit" },
  })
  writeFileSync(gate, "")
  expect((await turn).stopReason).toBe("end_turn")
})

describe("a refused first connection names the likely causes", () => {
  const causes = /cannot connect to ws:.*runtime is running there.*token/

  test("with a wrong token, which it does not quote", async () => {
    const error = await new WebSocketRuntimeClient(rig.url, "not-the-token").ping().catch((error) => error)
    expect(error).toMatchObject({ code: -32001, message: expect.stringMatching(causes) })
    expect(error.message).toContain("401")
    expect(error.message).not.toContain("not-the-token")
  })

  test("with no runtime", async () => {
    const relay = await rig.relay()
    relay.refusing = true
    await expect(rig.connect({}, relay.url).ping()).rejects.toThrow(causes)
  })

  test("with a token that no subprotocol can hold", async () => {
    await expect(new WebSocketRuntimeClient(rig.url, "two words").ping()).rejects.toThrow("token has a character")
  })
})
