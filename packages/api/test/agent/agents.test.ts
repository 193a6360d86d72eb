// `Agents` and `Agent` over a hand-written port.

import { describe, expect, test } from "vitest"
import { Agent, AgentGoneError, Agents, RuntimeRequestError } from "../../src/index.js"
import { handWritten, tick } from "./port.js"

const question = (id: number) => ({ id, method: "session/request_permission", params: { sessionId: "s" } })

function setUp(exitComes?: "before" | "after") {
  const { port, world } = handWritten(exitComes)
  return { port, world, agents: new Agents(port, { info: { name: "test", version: "1.0" } }) }
}

describe.each(["before", "after"] as const)("when exit comes %s stop resolves", (exitComes) => {
  test("replacements run in order, each after the exit of the one before", async () => {
    const { agents, world } = setUp(exitComes)
    const exited: string[] = []
    agents.onExit(({ engine }) => exited.push(engine))
    const [, , last] = await Promise.all(["x", "y", "z"].map((engine) => agents.replace("a", { engine })))
    await tick()
    expect(world.log).toEqual(["start a x", "stop a", "exit a", "start a y", "stop a", "exit a", "start a z"])
    expect(exited).toEqual(["x", "y"])
    expect(agents.get("a")).toBe(last)
  })

  test("a replaced handle neither hears nor reaches its successor", async () => {
    const { agents, world } = setUp(exitComes)
    const old = await agents.start("a", { engine: "x" })
    const heard: unknown[] = []
    old.onNotification((method) => heard.push(method))
    old.onAgentRequest((request) => heard.push(request))
    await agents.replace("a", { engine: "y" })
    world.log = []
    world.notify({ agentId: "a", method: "news", params: {} })
    world.ask({ agentId: "a", ...question(0) })
    await expect(old.request("anything")).rejects.toBeInstanceOf(AgentGoneError)
    await expect(old.notify("anything")).rejects.toBeInstanceOf(AgentGoneError)
    await old.respond(0, {})
    await old.stop()
    expect([heard, world.log, world.responses]).toEqual([[], [], []])
  })

  test("a start after a stop waits for the exit", async () => {
    const { agents, world } = setUp(exitComes)
    await (await agents.start("a", { engine: "x" })).stop()
    await agents.start("a", { engine: "y" })
    expect(world.log).toEqual(["start a x", "stop a", "exit a", "start a y"])
  })

  test("a failed handshake stops the process, and the id can be used again", async () => {
    const { agents, world } = setUp(exitComes)
    world.onInitialize = () => Promise.reject(new Error("no handshake"))
    await expect(agents.start("a", { engine: "x" })).rejects.toThrow("no handshake")
    world.onInitialize = () => {}
    await agents.start("a", { engine: "y" })
    expect(world.log).toEqual(["start a x", "stop a", "exit a", "start a y"])
  })
})

test("replace also stops a process that was released", async () => {
  const { agents, world } = setUp()
  agents.release(await agents.start("a", { engine: "x" }))
  const agent = await agents.replace("a", { engine: "y" })
  expect(world.log).toEqual(["start a x", "stop a", "exit a", "start a y"])
  expect(agents.get("a")).toBe(agent)
})

describe("start", () => {
  test("gives the handshake and the engine", async () => {
    const { agents } = setUp()
    const expected = { agentId: "a", engine: "x", initialized: { protocolVersion: 2 } }
    expect(await agents.start("a", { engine: "x" })).toMatchObject(expected)
    expect((await agents.start("b", { engine: "x" }, "named")).engine).toBe("named")
  })

  test("refuses a live id, even while its start is under way", async () => {
    const { agents, world } = setUp()
    void agents.start("a", { engine: "x" })
    await expect(agents.start("a", { engine: "y" })).rejects.toThrow("agent a is still running")
    expect(world.log).toEqual(["start a x"])
  })

  test("leaves no listener when it fails", async () => {
    const { agents, world } = setUp()
    const before = world.listeners()
    await expect(agents.start("a", { engine: "missing" })).rejects.toThrow("no such engine")
    await tick()
    expect(world.listeners()).toBe(before)
  })

  test("fails when the process exits during a handshake that is never answered", async () => {
    const { agents, world } = setUp()
    world.onInitialize = () => new Promise(() => world.exit("a"))
    await expect(agents.start("a", { engine: "x" })).rejects.toBeInstanceOf(AgentGoneError)
  })
})

describe("attach", () => {
  test("gives null when no agent holds the session", async () => {
    expect(await setUp().agents.attach("s")).toBeNull()
  })

  test("asks once, and gives one handle for one process", async () => {
    const { agents, world } = setUp()
    world.alive.add("a")
    const [first, second] = await Promise.all([agents.attach("s"), agents.attach("s")])
    expect(first?.agent).toMatchObject({ agentId: "a", engine: "held", initialized: { protocolVersion: 2 } })
    expect(second?.agent).toBe(first?.agent)
    expect(world.log).toEqual(["attach s", "attach s"])
    world.exit("a")
    world.alive.add("a")
    expect((await agents.attach("s"))?.agent).not.toBe(first?.agent)
  })

  test.each([
    ["before the answer, which lists it", "onAttach", true],
    ["before the answer, which lacks it", "onAttach", false],
    ["during the handshake", "onInitialize", false],
    ["during the handshake, though the answer listed it", "onInitialize", true],
    ["afterwards, though the answer listed it", "later", true],
    ["afterwards", "later", false],
  ] as const)("a request that comes %s is seen once", async (_, moment, listed) => {
    const { agents, world } = setUp()
    const ask = () => world.ask({ agentId: "a", ...question(7) })
    world.alive.add("a")
    if (listed) world.pending = [question(7)]
    if (moment !== "later") world[moment] = ask
    const attached = await agents.attach("s")
    const seen = [...(attached?.info.pendingAgentRequests ?? [])]
    attached?.agent.onAgentRequest((request) => seen.push(request))
    if (moment === "later") ask()
    expect(seen).toEqual([question(7)])
  })

  test("an id that the agent uses again after its answer is a new request", async () => {
    const { agents, world } = setUp()
    world.alive.add("a")
    world.pending = [question(0)]
    const agent = (await agents.attach("s"))?.agent
    const seen: unknown[] = []
    agent?.onAgentRequest((request) => seen.push(request))
    await agent?.respond(0, {})
    world.ask({ agentId: "a", ...question(0) })
    expect(seen).toEqual([question(0)])
  })

  test("gives null when the process exits meanwhile", async () => {
    const { agents, world } = setUp()
    world.alive.add("a")
    world.onInitialize = () => new Promise(() => world.exit("a"))
    expect(await agents.attach("s")).toBeNull()
  })
})

test("release leaves the process running and no listener, and a later attach gives a handle that hears", async () => {
  const { agents, world } = setUp()
  const heard: unknown[] = []
  agents.onExit(() => heard.push("exit"))
  const agent = await agents.start("a", { engine: "x" })
  agent.onNotification(() => heard.push("released"))
  agents.release(agent)
  await tick()
  expect([world.alive.has("a"), world.listeners()]).toEqual([true, 0])
  ;(await agents.attach("s"))?.agent.onNotification((method) => heard.push(method))
  world.notify({ agentId: "a", method: "news", params: {} })
  expect(heard).toEqual(["news"])
})

describe("an agent", () => {
  async function listening() {
    const { port, world } = handWritten()
    const agent = new Agent(port, "a", "x", { protocolVersion: 2 })
    await agent.listen()
    const update = (update: object) =>
      world.notify({ agentId: "a", method: "session/update", params: { sessionId: "s", update } })
    return { port, world, agent, update }
  }

  test("hears only its own process", async () => {
    const { agent, world } = await listening()
    const heard: unknown[] = []
    agent.onNotification((...notification) => heard.push(notification))
    agent.onAgentRequest((request) => heard.push(request))
    agent.onGone(() => heard.push("gone"))
    for (const agentId of ["b", "a"]) {
      world.notify({ agentId, method: "news", params: { agentId } })
      world.ask({ agentId, ...question(0) })
      world.exit(agentId)
    }
    expect(heard).toEqual([["news", { agentId: "a" }], question(0), "gone"])
  })

  test("fails its open and later requests on exit", async () => {
    const { agent, world } = await listening()
    const open = [agent.request("slow"), agent.prompt("s", "hello")].map((each) => each.catch((error) => error))
    world.exit("a")
    await agent.exited
    for (const error of await Promise.all(open)) expect(error).toBeInstanceOf(AgentGoneError)
    await expect(agent.request("later")).rejects.toThrow("agent a is gone")
  })

  test("passes no error with a successful answer", async () => {
    const { agent, world } = await listening()
    await agent.respond("0", { fine: true })
    expect(world.responses).toStrictEqual([["a", "0", { fine: true }, undefined]])
  })

  test("takes a settled request for no failure, and leaves no other failure unhandled", async () => {
    const { agent, port } = await listening()
    const refuse = (reason: string) => () =>
      Promise.reject(
        new RuntimeRequestError("acpRespond", { code: -32000, message: reason, data: { source: "runtime", reason } }),
      )
    port.acpRespond = refuse("request_settled")
    await agent.respond(0, {})
    port.acpRespond = refuse("not_owner")
    const failed = agent.respond(0, {})
    await tick()
    await expect(failed).rejects.toThrow("not_owner")
  })

  test("ends a v1 prompt with its response", async () => {
    const { agent, world } = await listening()
    world.onRequest = () => ({ stopReason: "max_tokens" })
    expect(await agent.prompt("s", "hello")).toMatchObject({ stopReason: "max_tokens" })
  })

  test("ends a v2 prompt with the turn, not with its insertion", async () => {
    const { agent, world, update } = await listening()
    world.onRequest = () => ({ messageId: "m" })
    const turn = agent.prompt("s", "hello")
    update({ sessionUpdate: "user_message", messageId: "m", content: [] })
    update({ sessionUpdate: "state_update", state: "running" })
    expect(await Promise.race([turn, tick().then(() => "open")])).toBe("open")
    update({ sessionUpdate: "state_update", state: "idle", stopReason: "refusal" })
    expect(await turn).toEqual({ stopReason: "refusal", _meta: null })
  })
})

test("through a port without prompt, a cancel ends a turn that never began", async () => {
  const { port, world } = handWritten()
  const agent = await new Agents(port, { info: { name: "test", version: "1.0" } }).start("a", { engine: "x" })
  world.onRequest = () => ({ messageId: "m" })
  const turn = agent.prompt("s", "hello")
  await tick()
  await agent.notify("session/cancel", { sessionId: "s" })
  const update = { sessionUpdate: "state_update", state: "idle", stopReason: "cancelled" }
  world.notify({ agentId: "a", method: "session/update", params: { sessionId: "s", update } })
  expect((await turn).stopReason).toBe("cancelled")
})
