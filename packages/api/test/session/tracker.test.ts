/** `PromptTracker`, against each order in which agents send a receipt, an echo and their states. */

import { readFileSync } from "node:fs"
import { expect, test, vi } from "vitest"
import { PromptTracker } from "../../src/session/index.js"

const running = { sessionUpdate: "state_update", state: "running" }
const bareIdle = { sessionUpdate: "state_update", state: "idle" }
const idle = (stopReason: string) => ({ ...bareIdle, stopReason })
const echo = (messageId: string) => ({ sessionUpdate: "user_message", messageId, content: [] })
const settled = () => new Promise(setImmediate)

/** A run whose receipt comes when the test says so. */
function prompt(tracker: PromptTracker, sessionId = "s") {
  let answer: (receipt: unknown) => void = () => {}
  const run = {
    onReceipt: vi.fn(),
    outcome: "waiting" as unknown,
    receive(receipt: unknown) {
      answer(receipt)
      return settled()
    },
  }
  const note = (outcome: unknown) => Object.assign(run, { outcome })
  tracker.run(sessionId, () => new Promise((resolve) => (answer = resolve)), run.onReceipt).then(note, note)
  return run
}

function feed(tracker: PromptTracker, ...updates: unknown[]) {
  for (const update of updates) tracker.accept("s", update)
  return settled()
}

const vectors: { name: string; steps: string[] }[] = JSON.parse(
  readFileSync(new URL("../../../../conformance/turn-ends.json", import.meta.url), "utf8"),
)

function updateOf(step: string, argument: string) {
  if (step === "echo") return echo(argument)
  if (step === "chunk") return { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "hi" } }
  if (step === "tool") return { sessionUpdate: "tool_call_update", toolCallId: "t" }
  return { sessionUpdate: "state_update", state: step, ...(argument && { stopReason: argument }) }
}

test.each(vectors)("$name", async ({ steps }) => {
  const tracker = new PromptTracker()
  const runs = new Map<string, ReturnType<typeof prompt>>()
  const expected: Record<string, unknown> = {}
  let latestIdle: unknown
  for (const line of steps) {
    const [action = "", ends] = line.split(" -> ")
    const [step = "", argument = ""] = action.split(" ")
    if (step === "send") {
      runs.set(argument, prompt(tracker))
      expected[argument] = "waiting"
    } else if (step === "receipt") await runs.get(argument)?.receive({ messageId: argument })
    else if (step === "cancel") tracker.cancel("s")
    else await feed(tracker, updateOf(step, argument))
    if (step === "idle") latestIdle = updateOf(step, argument)
    for (const end of ends?.split(" ") ?? []) {
      const [name = "", stopReason] = end.split(":")
      expected[name] = stopReason ? idle(stopReason) : latestIdle
    }
    expect(Object.fromEntries(Array.from(runs, ([name, run]) => [name, run.outcome])), line).toEqual(expected)
  }
})

test("a receipt that has come counts before the updates that follow it in the same tick", async () => {
  const tracker = new PromptTracker()
  const ended = tracker.run("s", async () => ({ messageId: "1" }))
  tracker.accept("s", updateOf("running", ""))
  tracker.accept("s", idle("end_turn"))
  expect(await ended).toEqual(idle("end_turn"))
})

test("a cancel ends with its turn", async () => {
  const tracker = new PromptTracker()
  await prompt(tracker).receive({ messageId: "1" })
  tracker.cancel("s")
  const next = prompt(tracker)
  await feed(tracker, idle("cancelled"))
  await next.receive({ messageId: "2" })
  await feed(tracker, idle("cancelled"))
  expect(next.outcome).toBe("waiting")
})

test.each([
  "receipt echo running idle",
  "echo receipt running idle",
  "running echo receipt idle",
  "echo running idle receipt",
  "stale echo receipt running idle",
  "receipt stale running idle",
])("resolves at the last step of: %s", async (order) => {
  const tracker = new PromptTracker()
  const run = prompt(tracker)
  const updates = { echo: echo("m"), running, idle: idle("end_turn"), stale: bareIdle }
  for (const step of order.split(" ")) {
    expect(run.outcome).toBe("waiting")
    await (step === "receipt" ? run.receive({ messageId: "m" }) : feed(tracker, updates[step]))
  }
  expect(run.outcome).toBe(updates.idle)
  expect(run.onReceipt.mock.calls).toEqual([["m"]])
})

test("the end of the turn before, or of another session's, is not taken for its own", async () => {
  const tracker = new PromptTracker()
  await feed(tracker, running)
  const run = prompt(tracker)
  await feed(tracker, idle("cancelled"), echo("m"), running)
  await run.receive({ messageId: "m" })
  tracker.accept("other", idle("refusal"))
  await feed(tracker, { ...running, state: "requires_action" }, running)
  expect(run.outcome).toBe("waiting")
  await feed(tracker, idle("end_turn"))
  expect(run.outcome).toEqual(idle("end_turn"))
})

test("two prompts each get the end of their own turn, however late the receipts", async () => {
  const tracker = new PromptTracker()
  const [first, second] = [prompt(tracker), prompt(tracker)]
  await feed(tracker, echo("1"), running, idle("max_tokens"), echo("2"), running, idle("end_turn"))
  await second.receive({ messageId: "2" })
  await first.receive({ messageId: "1" })
  expect([first.outcome, second.outcome]).toEqual([idle("max_tokens"), idle("end_turn")])
})

test("a v1 answer ends the turn by itself", async () => {
  const run = prompt(new PromptTracker())
  await run.receive({ stopReason: "end_turn" })
  expect(run.outcome).toEqual(idle("end_turn"))
  expect(run.onReceipt).not.toHaveBeenCalled()
})

test("rejects when the request fails, throws or gets an answer that is neither version's", async () => {
  const tracker = new PromptTracker()
  const error = new Error("refused")
  const throwing = () => {
    throw error
  }
  await expect(tracker.run("s", () => Promise.reject(error))).rejects.toBe(error)
  await expect(tracker.run("s", throwing)).rejects.toBe(error)
  await expect(tracker.run("s", async () => ({}))).rejects.toThrow("neither messageId nor stopReason")
})

test("fail rejects every run, with its receipt or without, and the tracker works on", async () => {
  const tracker = new PromptTracker()
  const [answered, unanswered] = [prompt(tracker), prompt(tracker, "other")]
  await answered.receive({ messageId: "m" })
  const error = new Error("the agent exited")
  tracker.fail(error)
  await unanswered.receive({ messageId: "late" })
  expect([answered.outcome, unanswered.outcome]).toEqual([error, error])
  expect(unanswered.onReceipt).not.toHaveBeenCalled()

  const next = prompt(tracker)
  await next.receive({ messageId: "n" })
  await feed(tracker, null, running, idle("end_turn"))
  expect(next.outcome).toEqual(idle("end_turn"))
})
