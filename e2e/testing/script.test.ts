// What a script of `@alwith/api/testing` can make its agent do, as an application sees it.

import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { Conversation, type OpenConversationOptions } from "@alwith/api"
import { type AgentScript, startTestRuntime } from "@alwith/api/testing"
import { expect, onTestFinished, test } from "vitest"
import { BINARY, INFO, outline, until, untilSnapshot } from "../harness/index.ts"

async function setUp(script: AgentScript, options: OpenConversationOptions = {}) {
  const runtime = await startTestRuntime({ binary: BINARY, agents: { mine: script } })
  onTestFinished(runtime.close)
  const chat = await Conversation.open(runtime.port, { launch: runtime.launch, ...options })
  const run = async (prompt: string) => (await chat.send(prompt)).result
  return { runtime, chat, run }
}

test("text, thoughts, tools and raw updates arrive in their order", async () => {
  const { chat, run } = await setUp(({ prompt, say, think, tool, update }) => {
    think("Hm")
    tool({ command: "ls", output: "a.txt" })
    tool({ kind: "read", paths: ["gone.txt"], fails: true })
    update({ sessionUpdate: "session_info_update", title: "Listing" })
    say("You said ")
    return prompt
  })
  const prompt = "你好\u2028👋"
  expect(await run(prompt)).toMatchObject({
    stopReason: "end_turn",
    text: `You said ${prompt}`,
    usage: null,
    cost: null,
  })
  expect(outline(chat.snapshot())).toEqual([
    [`user: ${prompt}`, "thought: Hm", "tool: completed", "tool: failed", `assistant: You said ${prompt}`],
  ])
  expect(JSON.stringify(chat.snapshot().session.items)).toContain("a.txt")
  expect(chat.snapshot().title).toBe("Listing")
})

test("a permission shows its tool, and the script hears the answer", async () => {
  const { runtime, chat, run } = await setUp(async ({ ask }) => {
    return `${await ask({ command: "npm test" })} ${await ask({ kind: "edit", paths: ["a.txt"] })}`
  })
  const result = run("Go")
  const first = await untilSnapshot(chat, ({ pending }) => pending[0])
  expect(first).toMatchObject({ title: "npm test", toolKind: "execute", command: "npm test", paths: null })
  await chat.answer(first.key, "allow")
  const second = await untilSnapshot(chat, ({ pending }) => pending.find(({ key }) => key !== first.key))
  expect(second).toMatchObject({ toolKind: "edit", command: null, paths: [join(runtime.cwd, "a.txt")] })
  await chat.answer(second.key, "deny")
  expect((await result).text).toBe("true false")
  expect(outline(chat.snapshot())[0]).toEqual(["user: Go", "tool: completed", "tool: failed", "assistant: true false"])
})

test.each([
  [{ action: "accept", content: { name: "Ada" } }, '{"name":"Ada"}'],
  [{ action: "decline" }, "null"],
] as const)("a questionnaire that gets %j gives %s", async (response, heard) => {
  const { chat, run } = await setUp(async (turn) =>
    JSON.stringify(await turn.questionnaire("Who?", { name: { type: "string" } })),
  )
  const result = run("Go")
  const question = await untilSnapshot(chat, ({ pending }) => pending[0])
  expect(question).toMatchObject({ kind: "elicitation", title: "Who?" })
  await chat.answer(question.key, response)
  expect((await result).text).toBe(heard)
})

test("each turn has its own usage and cost, also in a new process", async () => {
  const { chat, run } = await setUp(({ spend }) => {
    spend({ inputTokens: 10, cost: 0.1 })
    spend({ inputTokens: 1, outputTokens: 5, cost: 0.2 })
  })
  const spent = { usage: { inputTokens: 11, outputTokens: 5, totalTokens: 16 }, cost: { amount: 0.3, currency: "USD" } }
  expect(await run("one")).toMatchObject(spent)
  expect(await run("two")).toMatchObject(spent)
  await chat.stop()
  expect(await run("three")).toMatchObject(spent)
})

test("end, fail and crash leave the script, and the agent then resumes its session", async () => {
  const { chat, run } = await setUp((turn) => {
    turn.say("So far")
    if (turn.prompt === "end") turn.end("refusal")
    if (turn.prompt === "fail") turn.fail("overloaded")
    if (turn.prompt === "crash") turn.crash("out of memory", 3)
    return `: ${turn.history}`
  })
  expect(await run("end")).toMatchObject({ state: "completed", stopReason: "refusal", text: "So far" })
  expect(await run("fail")).toMatchObject({ state: "failed", text: "So far", error: { message: "overloaded" } })
  const error = { message: expect.stringContaining("out of memory"), data: { reason: "agent_exited" } }
  expect(await run("crash")).toMatchObject({ state: "failed", text: "So far", error })
  expect(await untilSnapshot(chat, ({ exit }) => exit)).toMatchObject({ code: 3 })
  expect((await run("recall")).text).toBe("So far: end,fail,crash")
  expect(chat.snapshot().sessions).toHaveLength(1)
})

test("a crash loses none of a large answer before it", async () => {
  const { run } = await setUp(({ say, crash }) => {
    for (let count = 0; count < 1000; count++) say("x".repeat(1000))
    crash()
  })
  expect((await run("Go")).text).toHaveLength(1_000_000)
})

test("a failure can ask for a login", async () => {
  const { chat, run } = await setUp(({ fail }) => fail("Log in first", -32000))
  await run("Go")
  expect(await untilSnapshot(chat, ({ login }) => login?.message)).toContain("Log in first")
})

const WAITS: Record<string, AgentScript> = {
  untilCancelled: (turn) => turn.untilCancelled(),
  "a question": async (turn) => expect(await turn.ask({ command: "ls" })).toBe(false),
  "a timer with its signal": ({ signal }) => sleep(600_000, null, { signal }),
  "what never comes": () => new Promise(() => {}),
}

test.each(Object.entries(WAITS))("a cancel and a stop end a script that waits for %s", async (_, wait) => {
  const signals: AbortSignal[] = []
  const { chat, run } = await setUp(async (turn) => {
    signals.push(turn.signal)
    await wait(turn)
    if (turn.signal.aborted) turn.say("too late")
  })
  for (const [count, action, state] of [
    [1, "cancel", "cancelled"],
    [2, "stop", "stopped"],
  ] as const) {
    const result = run("Go")
    await until(() => signals.length === count)
    await chat[action]()
    expect(await result).toMatchObject({ state, text: "" })
    await until(() => signals.at(-1)?.aborted)
  }
})

test("the script sees the options that each process was given", async () => {
  const options = { model: "large", mode: "plan" }
  const { chat, run } = await setUp((turn) => JSON.stringify(turn.options), { options })
  expect(JSON.parse((await run("Go")).text)).toEqual(options)
  await chat.setConfigOption("model", "small")
  await chat.setConfigOption("fast", true)
  await chat.stop()
  expect(JSON.parse((await run("Go")).text)).toEqual({ model: "small", mode: "plan", fast: true })
})

test("the session methods can load a session in another process", async () => {
  const { runtime, chat, run } = await setUp(({ prompt }) => `heard ${prompt}`)
  await run("one")
  await chat.stop()
  await runtime.port.start("again", runtime.launch)
  await runtime.port.initialize("again", INFO)
  await runtime.port.sessionLoad("again", chat.sessionId, runtime.cwd)
  const loaded = await Conversation.watch(runtime.connect(), chat.sessionId)
  expect(outline(loaded.snapshot())).toEqual([["user: one", "assistant: heard one"]])
  await expect(runtime.port.sessionLoad("again", "unknown", runtime.cwd)).rejects.toMatchObject({ code: -32002 })
})

test("what a script throws fails its turn, and close rejects with it, once", async () => {
  const mistake = new Error("expected 1 to be 2")
  const { runtime, run } = await setUp(() => Promise.reject(mistake))
  const error = { message: "the script of the agent mine threw: expected 1 to be 2" }
  expect(await run("Go")).toMatchObject({ state: "failed", error })
  await expect(runtime.close()).rejects.toBe(mistake)
  await runtime.close()
})

test("close gives every error, also one that came after its turn was cancelled", async () => {
  const { runtime, chat, run } = await setUp(async ({ prompt, say, untilCancelled }) => {
    if (prompt === "number") say(7 as never)
    say("Waiting")
    await untilCancelled()
    throw new Error("late")
  })
  await run("number")
  const result = run("wait")
  await untilSnapshot(chat, (snapshot) => outline(snapshot).flat().includes("assistant: Waiting"))
  await chat.cancel()
  await result
  const errors = [{ message: "an agent's text must be a string, not number" }, { message: "late" }]
  await expect(runtime.close()).rejects.toMatchObject({ name: "AggregateError", errors })
})
