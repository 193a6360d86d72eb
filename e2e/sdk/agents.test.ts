// `Agents` on a real runtime: one process to a name, and no `await` that outlives its process.

import {
  type Agent,
  AgentGoneError,
  Agents,
  assertPromptSupported,
  configOptionRequest,
  observeRunStates,
} from "@alwith/api"
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest"
import { INFO, isAlive, pidOf, Rig, text, until } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
})
afterAll(() => rig.dispose())

function setUp() {
  const port = rig.connect()
  onTestFinished(() => port.close())
  return { port, agents: new Agents(port, { info: INFO }), id: crypto.randomUUID() }
}

async function sessionOf(agent: Agent): Promise<string> {
  return (await agent.request<{ sessionId: string }>("session/new", { cwd: rig.dir, mcpServers: [] })).sessionId
}

test("of two starts with one id, from one window or two, one wins", async () => {
  const { port, agents, id } = setUp()
  const starts = [agents, agents, setUp().agents].map((each) => each.start(id, { engine: "v2" }))
  const failures = (await Promise.allSettled(starts)).filter((outcome) => outcome.status === "rejected")
  expect(failures.map(({ reason }) => reason.message)).toEqual(Array(2).fill(`agent ${id} is still running`))
  expect((await port.agents()).filter(({ agentId }) => agentId === id)).toHaveLength(1)
})

test("through twenty replacements in mid-flood, no frame or exit of one process is taken for another's", async () => {
  const { port, agents, id } = setUp()
  const exited: Agent[] = []
  agents.onExit((agent) => exited.push(agent))
  const rounds: { agent: Agent; pid: number; sessionId: string; heard: Set<string>; turn: Promise<unknown> }[] = []
  for (let round = 0; round < 20; round++) {
    const agent = await agents.replace(id, { engine: round % 2 ? "v1" : "v2" })
    expect(rounds.filter(({ pid }) => isAlive(pid))).toEqual([])
    expect(exited).toHaveLength(round)
    const heard = new Set<string>()
    agent.onNotification((_, params) => heard.add(Object(params).sessionId))
    const sessionId = await sessionOf(agent)
    const turn = agent.prompt(sessionId, "drip 1000000 1").catch((error) => error)
    rounds.push({ agent, pid: await pidOf(port, id), sessionId, heard, turn })
    await until(() => heard.size)
  }
  await agents.get(id)?.stop()
  for (const [round, { agent, sessionId, heard, turn }] of rounds.entries()) {
    expect(exited[round]).toBe(agent)
    expect([...heard]).toEqual([sessionId])
    expect(await turn).toBeInstanceOf(AgentGoneError)
  }
})

test("twenty replacements at once run in order, and the old handles never reach the last process", async () => {
  const { port, agents, id } = setUp()
  const all = await Promise.all(Array.from({ length: 20 }, () => agents.replace(id, { engine: "v2" })))
  const last = all.pop()
  for (const agent of all) {
    await expect(agent.request("_echo", {})).rejects.toBeInstanceOf(AgentGoneError)
    await agent.stop()
  }
  expect(await last?.request("_echo", { alive: true })).toEqual({ alive: true })
  expect((await port.agents()).filter(({ agentId }) => agentId === id)).toHaveLength(1)
})

test("a crash fails every open request with the last lines of stderr", async () => {
  const { agents, id } = setUp()
  const agent = await agents.start(id, { engine: "v2" })
  const open = [agent.request("_hang", {}), agent.prompt(await sessionOf(agent), "stderr out of luck; exit 3")]
  for (const error of await Promise.all(open.map((request) => request.catch((error) => error)))) {
    expect(error).toBeInstanceOf(AgentGoneError)
    expect(error).toHaveProperty("message", `agent ${id} is gone (exit code 3)\nout of luck`)
  }
  expect((await agents.start(id, { engine: "v1" })).initialized.protocolVersion).toBe(1)
})

test("an agent that exits before its handshake says why, and frees its id", async () => {
  const { agents, id } = setUp()
  await expect(agents.start(id, { engine: "v1", args: ["--exit", "2"] })).rejects.toThrow("giving up")
  await agents.start(id, { engine: "v1" })
})

test("a window that was taken over can neither replace nor stop the agent", async () => {
  const { agents, id } = setUp()
  const agent = await agents.start(id, { engine: "v2" })
  const sessionId = await sessionOf(agent)
  const taken = await setUp().agents.attach(sessionId)
  await expect(agents.replace(id, { engine: "v1" })).rejects.toMatchObject({ data: { reason: "not_owner" } })
  await expect(agent.stop()).rejects.toMatchObject({ data: { reason: "not_owner" } })
  expect(await taken?.agent.prompt(sessionId, "hello")).toMatchObject({ stopReason: "end_turn" })
  expect((await agents.attach(sessionId))?.agent).toBe(agent)
})

test("an agent is gone when its connection is gone for good", async () => {
  const { port, agents, id } = setUp()
  const agent = await agents.start(id, { engine: "v1" })
  port.close()
  await agent.exited
  expect(agents.get(id)).toBeUndefined()
  await expect(sessionOf(agent)).rejects.toThrow(`agent ${id} is gone (the client was closed)`)
})

test("adopt gives a running agent that has no session, and says why it cannot", async () => {
  const { port, agents, id } = setUp()
  await expect(agents.adopt(id, "v2")).rejects.toThrow(new AgentGoneError(id, "it is not running"))
  const former = setUp().port
  await former.start(id, { engine: "v2" })
  await expect(agents.adopt(id, "v2")).rejects.toMatchObject({ data: { reason: "not_owner" } })
  former.close()
  await expect.poll(() => agents.adopt(id, "v2"), { timeout: 30_000 }).toBeDefined()

  const [agent, again] = await Promise.all([agents.adopt(id, "v2"), agents.adopt(id, "v2")])
  expect(again).toBe(agent)
  expect(agent).toMatchObject({ engine: "v2", initialized: { protocolVersion: 2 } })
  expect((await agent.prompt(await sessionOf(agent), "hello")).stopReason).toBe("end_turn")
  await port.stop(id)
  await agent.exited
  expect(new AgentGoneError(id, "it was closed").message).toBe(`agent ${id} is gone (it was closed)`)
})

test("a signal cancels its own request, and one that has aborted sends nothing", async () => {
  const { agents, id } = setUp()
  const agent = await agents.start(id, { engine: "v2" })
  const controller = new AbortController()
  const options = { cancellationSignal: controller.signal }
  expect(await agent.request("_echo", { n: 1 }, options)).toEqual({ n: 1 })
  const hanging = agent.request("_hang", {}, options)
  controller.abort()
  await expect(hanging).rejects.toMatchObject({ code: -32800 })
  await expect(agent.request("_echo", {}, options)).rejects.toMatchObject({ code: -32800 })
})

test.each(["v1", "v2"])(
  "%s takes the params of configOptionRequest, and the prompts that pass the check",
  async (engine) => {
    const { port, agents, id } = setUp()
    const agent = await agents.start(id, { engine })
    type Opened = { sessionId: string; configOptions: Parameters<typeof configOptionRequest>[1] }
    const { sessionId, configOptions } = await agent.request<Opened>("session/new", { cwd: rig.dir, mcpServers: [] })
    const params = configOptionRequest(sessionId, configOptions, "model", "large")
    const answer = await agent.request<Opened>("session/set_config_option", params)
    expect(answer.configOptions).toContainEqual(expect.objectContaining({ currentValue: "large" }))

    const image = { type: "image", data: "AA==", mimeType: "image/png" } as const
    for (const prompt of [text("hello"), [...text("hello"), image]]) {
      const check = async () => assertPromptSupported(agent.initialized, prompt)
      const [checked, sent] = await Promise.allSettled([check(), port.prompt(id, sessionId, prompt)])
      expect(checked.status).toBe(sent.status)
    }
  },
)

test("observeRunStates gives the list and then its changes, and markRead takes a null version", async () => {
  const { port, agents, id } = setUp()
  const agent = await agents.start(id, { engine: "v2" })
  const sessionId = await sessionOf(agent)
  await agent.prompt(sessionId, "hello")
  const seen: string[] = []
  const observer = observeRunStates(port, (states, source) => {
    seen.push(`${source} ${states.find((state) => state.sessionId === sessionId)?.state}`)
  })
  await observer.ready
  expect(seen).toEqual(["snapshot done"])
  await port.markRead(sessionId, null)
  await until(() => seen.includes("event idle"))
  observer.dispose()
  const before = [...seen]
  await agent.prompt(sessionId, "hello")
  expect(seen).toEqual(before)
})
