// What the real agents send for plans, subagents, questions, files, refusals and failures folds into what it means.

import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { Conversation, describeError, isDiffEntry, isPlanItems, readDiff } from "@alwith/api"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { cli } from "../cli/shell.ts"
import { expectFormsAlike, isAlive, Rig, until, untilSnapshot } from "../harness/index.ts"

const BLOCKING_HOOK = { type: "command", command: "if grep -q forbidden; then echo 'Not that word' >&2; exit 2; fi" }

/** Claude and Codex offer their model these tools only when told to. */
const CLAUDE_TOOLS = { CLAUDE_CODE_ENABLE_TODO_TOOLS: "1", CLAUDE_CODE_ENABLE_TASKS: "0", ENABLE_TOOL_SEARCH: "false" }
const CODEX_TOOLS = "default_mode_request_user_input = true\n[tools.update_plan]\nenabled = true\n"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
  appendFileSync(join(rig.env.HOME, ".codex/config.toml"), CODEX_TOOLS)
})
afterAll(() => rig.dispose())

describe.each(["codex", "claude", "gemini", "opencode"])("%s", (engine) => {
  let cwd: string
  let chat: Conversation
  const isOneOf = (...engines: string[]) => engines.includes(engine)
  const run = async (prompt: string) => (await chat.send(prompt)).result
  const entries = () => chat.snapshot().turns.at(-1)?.entries ?? []
  const tools = () => entries().filter((entry) => entry.kind === "tool")

  beforeAll(async () => {
    cwd = rig.folder()
    for (const file of ["a.txt", "b.txt"]) writeFileSync(join(cwd, file), "old\n")
    mkdirSync(join(cwd, ".claude"))
    const settings = { env: CLAUDE_TOOLS, hooks: { UserPromptSubmit: [{ hooks: [BLOCKING_HOOK] }] } }
    writeFileSync(join(cwd, ".claude/settings.json"), JSON.stringify(settings))
    chat = await Conversation.open(rig.connect(), {
      launch: { engine, cwd },
      rules: [{ command: "rm", then: "deny" }, { then: "allow" }],
      capabilities: { elicitation: { form: {} } },
    })
  })
  afterAll(() => chat.stop())

  test("shows a file that is read, and has slash commands", async () => {
    expect((await run("[read]")).text).toContain("old")
    expect(tools()).toMatchObject([{ toolKind: "read", status: "completed", title: expect.stringContaining("a.txt") }])
    expect(chat.snapshot().session.commands.length).toBeGreaterThan(0)
  })

  test("keeps the plan of each turn", async () => {
    await run("[plan 1]")
    await run("[plan 2]")
    const stepsOf = ({ entries }: ReturnType<typeof chat.snapshot>["turns"][number]) =>
      entries.flatMap((entry) => (entry.kind === "plan" && isPlanItems(entry.plan) ? entry.plan.entries : []))
    const done = (n: number) => [`Begin ${n}`, `Finish ${n}`].map((content) => ({ content, status: "completed" }))
    if (isOneOf("codex", "claude")) expect(chat.snapshot().turns.slice(-2).map(stepsOf)).toMatchObject([1, 2].map(done))
    // The others report their list as an ordinary tool.
    else expect(tools()).toMatchObject([{ status: "completed" }, { status: "completed" }])
  })

  // Codex hides its tool behind a search, and Gemini's policy refuses it under ACP.
  test.runIf(isOneOf("claude", "opencode"))("shows a subagent and its result", async () => {
    expect((await run("[subagent]")).text).toContain("old")
    if (engine === "opencode") return expect(tools()).toMatchObject([{ title: "Look at a file", status: "completed" }])
    const link = entries().find((entry) => entry.kind === "subagent")
    expect(link).toMatchObject({ title: "Look at a file", state: "idle" })
    const child = chat.snapshot().subagents[link?.sessionId ?? ""]
    expect(child?.session.items.filter(({ kind }) => kind === "tool")).toMatchObject([{ title: "Read a.txt" }])
  })

  // The others have no such tool under ACP.
  test.runIf(isOneOf("codex", "claude"))("asks a question, and hears the answer", async () => {
    const result = run("[ask]")
    const question = await untilSnapshot(chat, ({ pending }) => pending[0])
    expect(question.kind).toBe("elicitation")
    expect(JSON.stringify(question.params)).toContain("Which colour?")
    const [field = ""] = Object.keys(Object(question.params).requestedSchema.properties)
    await chat.answer(question.key, { action: "accept", content: { [field]: "Blue" } })
    expect((await result).text).toContain("Blue")
  })

  test("shows an edit of two files as their diffs", async () => {
    await run("[change]")
    const diffs = tools().flatMap(({ content }) => content.filter(isDiffEntry).map(readDiff))
    expect(diffs.flatMap(({ changes }) => changes.map(({ path }) => basename(path)))).toEqual(["a.txt", "b.txt"])
    for (const { patch } of diffs) expect(patch).toMatch(/^-old$.*^\+new$/ms)
    expect(readFileSync(join(cwd, "b.txt"), "utf8")).toBe("new\n")
  })

  test("shows a denied tool as denied", async () => {
    await run("[shell] [with rm a.txt]")
    const title = expect.stringContaining("rm a.txt")
    expect(tools()).toMatchObject([{ refusal: "denied", title, status: expect.stringMatching(/failed|cancelled/) }])
  })

  test.runIf(engine === "claude")("tells why a hook has blocked a prompt", async () => {
    const { notices } = await run("forbidden")
    expect(JSON.stringify(notices)).toContain("Not that word")
    expect(chat.snapshot().turns.at(-1)?.notices).toMatchObject(notices.map(({ title }) => ({ title })))
    expect((await cli(rig, "wait", chat.snapshot().conversationId)).stderr).toContain("Not that word")
  })

  // Gemini tries again for minutes.
  test.skipIf(engine === "gemini")("fails with the cause when the model answers 429", async () => {
    const { state, error } = await run("[fail 429]")
    expect([state, error && describeError(error)]).toEqual(["failed", expect.stringMatching(/429|scripted failure/)])
    expect(chat.snapshot().login).toBeNull()
  })

  test("asks for a login, or fails with the cause, when the model answers 401", async () => {
    const { state, error } = await run("[fail 401]")
    expect(state).toBe("failed")
    if (isOneOf("codex", "claude")) expect(chat.snapshot().login).not.toBeNull()
    else expect(error && describeError(error)).toContain("scripted failure")
  })

  test("folds alike from the compact form", () => expectFormsAlike(rig.connect(), chat.snapshot().conversationId))
})

// Codex does end a command that has only just begun.
test("Codex's command outlives a cancel, the user is told, and a stop ends it", async () => {
  const cwd = rig.folder()
  const chat = await Conversation.open(rig.connect(), {
    launch: { engine: "codex", cwd },
    rules: [{ then: "allow" }],
  })
  const { result } = await chat.send("[shell] [with sleep 1; echo $$ > pid; exec sleep 600]")
  const pid = await until(() => Number(readFileSync(join(cwd, "pid"), { encoding: "utf8", flag: "a+" })))
  await chat.cancel()
  expect((await result).state).toBe("cancelled")
  await untilSnapshot(chat, ({ leftRunning }) => leftRunning?.some(({ program }) => program === "sleep"))
  expect(isAlive(pid)).toBe(true)
  expect((await cli(rig, "ps")).stderr).toMatch(/Still running after a cancel: .*sleep \(pid \d+\)/)
  await chat.stop()
  expect([isAlive(pid), chat.snapshot().leftRunning]).toEqual([false, []])
})
