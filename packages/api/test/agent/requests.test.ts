// The ledger of an agent's questions.

import { expect, test, vi } from "vitest"
import { AgentRequests, type AgentRequestsOptions, Agents, RuntimeRequestError } from "../../src/index.js"
import { handWritten, tick } from "./port.js"

type Id = string | number
const options = [{ optionId: "yes", name: "Yes", kind: "allow_once" }]
const toolCall = { toolCallId: "t", title: "Run it" }
const method = "session/request_permission"
const v1 = (id: Id, sessionId = "s") => ({ id, method, params: { sessionId, toolCall, options } })
const v2 = (id: Id) => ({
  id,
  method,
  params: { sessionId: "s", title: "Run it", subject: { type: "tool_call", toolCall }, options },
})
const form = (id: Id, params: object = { sessionId: "s" }) => ({ id, method: "elicitation/create", params })
const YES = { outcome: { outcome: "selected", optionId: "yes" } } as const
const CANCELLED = { outcome: { outcome: "cancelled" } }

function setUp(ledgerOptions?: AgentRequestsOptions, outcome: () => unknown = () => {}) {
  const sent: unknown[] = []
  const ledger = new AgentRequests((id, result, error) => {
    sent.push([id, result ?? error?.code])
    return outcome()
  }, ledgerOptions)
  const sizes: number[] = []
  ledger.onChange((pending) => sizes.push(pending.length))
  return { ledger, sent, sizes, keys: () => ledger.pending.map(({ key }) => key) }
}

const refusing = (reason: string) => () =>
  Promise.reject(
    new RuntimeRequestError("acpRespond", { code: -32000, message: reason, data: { source: "runtime", reason } }),
  )

test("an answer goes through an agent to a hand-written port, under its own id", async () => {
  const { port, world } = handWritten()
  const agent = await new Agents(port, { info: { name: "test", version: "1.0" } }).start("a", { engine: "x" })
  const ledger = new AgentRequests((...answer) => agent.respond(...answer))
  agent.onAgentRequest((request) => ledger.receive(request))
  world.ask({ agentId: "a", ...v1("0") })
  await ledger.answerPermission("t", YES.outcome)
  expect(world.responses).toStrictEqual([["a", "0", YES, undefined]])
})

test("a permission has v2's shape in both versions, and a questionnaire may have no session", () => {
  const { ledger } = setUp()
  ledger.receiveAll([v1(0), v2(1), form(2, { mode: "form" })])
  const permission = { kind: "permission", sessionId: "s", params: v2(0).params }
  expect(ledger.pending).toMatchObject([permission, permission, { kind: "elicitation", sessionId: null }])
})

test("a request that is held is not added again, and ids of two types are two requests", () => {
  const { ledger, sizes, keys, sent } = setUp()
  ledger.receiveAll([v1(0), v1("0")])
  ledger.receive(v1(0))
  expect(new Set(keys()).size).toBe(2)
  expect({ sizes, sent }).toEqual({ sizes: [2], sent: [] })
})

test("a question is answered once, and its key approves nothing when the id comes back", () => {
  const { ledger, sent, keys } = setUp()
  ledger.receive(v1(0))
  const [key = ""] = keys()
  ledger.answer(key, YES)
  ledger.answer(key, YES)
  expect(ledger.get(key)).toBeUndefined()
  ledger.receive(v1(0))
  ledger.answer(key, YES)
  expect(sent).toEqual([[0, YES]])
  expect(keys()).toHaveLength(1)
})

test("a later position replaces the request of that id, and an earlier one does not", () => {
  const positions: unknown[] = []
  const ledger = new AgentRequests((_id, _result, _error, position) => positions.push(position))
  for (const position of [5, 9, 5]) ledger.receive({ ...v1(0), position })
  ledger.cancelSession("s")
  expect(positions).toEqual([9])
})

test("an option that was not offered throws, and the question stays", () => {
  const { ledger, sent, keys } = setUp()
  ledger.receive(v2(0))
  expect(() => ledger.answerPermission("t", { outcome: "selected", optionId: "always" })).toThrow("not offered")
  expect(() => ledger.answer(keys()[0] ?? "", { action: "accept" })).toThrow("needs an outcome")
  expect([sent, keys().length]).toEqual([[], 1])
})

test("other methods get their handler's answer, or an error", async () => {
  const handlers = {
    "fs/read_text_file": ({ path }: { path: string }) => ({ content: path }),
    "fs/write_text_file": () => Promise.reject({ code: -32002, message: "no such folder" }),
  }
  const { ledger, sent, sizes } = setUp({ handlers })
  const methods = ["fs/read_text_file", "fs/write_text_file", "terminal/create", "toString", method]
  ledger.receiveAll(methods.map((method, id) => ({ id, method, params: { path: "/x" } })))
  await tick()
  expect(Object.fromEntries(sent as [Id, unknown][])).toEqual({
    0: { content: "/x" },
    1: -32002,
    2: -32601,
    3: -32601,
    4: -32602,
  })
  expect(sizes).toEqual([])
})

test("a withdrawn request gets the answer that its version prescribes", () => {
  const { ledger, sent } = setUp()
  ledger.receiveAll([v1(0), v2(1), form(2)])
  for (const requestId of ["0", 0, 0, 1, 2]) ledger.onNotification("$/cancel_request", { requestId })
  expect(sent).toEqual([
    [0, -32800],
    [1, CANCELLED],
    [2, -32800],
  ])
  expect(ledger.pending).toEqual([])
})

test("a completed questionnaire closes", () => {
  const { ledger } = setUp()
  ledger.receiveAll(["e", "f"].map((elicitationId) => form(elicitationId, { mode: "url", elicitationId })))
  ledger.onNotification("elicitation/complete", { elicitationId: "e" })
  expect(ledger.pending).toMatchObject([{ params: { elicitationId: "f" } }])
})

test("cancelSession cancels the questions of that session only", () => {
  const { ledger, sent } = setUp()
  ledger.receiveAll([v1(0), form(1), v1(2, "other")])
  ledger.cancelSession("s")
  expect(sent).toEqual([
    [0, CANCELLED],
    [1, { action: "cancel" }],
  ])
  expect(ledger.pending).toMatchObject([{ sessionId: "other" }])
})

test("settled and release answer nothing, and the ledger can be used again", () => {
  const { ledger, sent, sizes } = setUp()
  ledger.receiveAll([v1(0), v1(1)])
  ledger.settled(0)
  ledger.release()
  ledger.receive(v1(1))
  expect({ sent, sizes }).toEqual({ sent: [], sizes: [2, 1, 0, 1] })
})

test("somebody else's quicker answer is no failure", async () => {
  const { ledger } = setUp({}, refusing("request_settled"))
  ledger.receive(v1(0))
  await ledger.answerPermission("t", YES.outcome)
  expect(ledger.pending).toEqual([])
})

test("a refused answer brings the question back, and is no unhandled rejection", async () => {
  const { ledger, sizes } = setUp({}, refusing("not_owner"))
  ledger.receive(v1(0))
  const answered = ledger.answerPermission("t", YES.outcome)
  await tick()
  expect(sizes).toEqual([1, 0, 1])
  await expect(answered).rejects.toThrow("not_owner")
})

test.each([undefined, 7])("a key from before a restart answers nothing, with the position %s", async (position) => {
  async function restart() {
    vi.resetModules()
    const fresh = await import("../../src/agent/index.js")
    const respond = vi.fn()
    const ledger = new fresh.AgentRequests(respond)
    ledger.receive({ ...v1(0), position })
    return { ledger, respond }
  }
  const [before, after] = [await restart(), await restart()]
  await after.ledger.answer(before.ledger.pending[0]?.key ?? "", YES)
  expect(after.respond).not.toHaveBeenCalled()
  expect(after.ledger.pending).toHaveLength(1)
})

test("a permission that names only a tool's id is laid over what the agent said of that tool", () => {
  const { ledger } = setUp()
  const tool = { toolCallId: "t", title: "Run it", kind: "execute" }
  const say = (update: object) => ledger.onNotification("session/update", { sessionId: "s", update })
  say({ sessionUpdate: "tool_call", ...tool })
  say({ sessionUpdate: "tool_call_update", toolCallId: "t", title: null, rawInput: { command: "ls" } })
  for (const sessionId of ["s", "other"]) {
    ledger.receive({ id: sessionId, method, params: { sessionId, toolCall: { toolCallId: "t" }, options } })
  }
  expect(ledger.pending.map(({ params }) => params)).toMatchObject([
    { title: "Run it", subject: { toolCall: { ...tool, rawInput: { command: "ls" } } } },
    { title: "" },
  ])
})
