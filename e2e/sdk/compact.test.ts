// Random updates fold alike from the compact form and from the full frames. SEEDS=7,8,9 runs other seeds.

import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation, policies } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { COMPACT, expectFormsAlike, FULL, foldOf, picker, Rig, untilSnapshot } from "../harness/index.ts"

const SEEDS = (process.env.SEEDS ?? "1,2,3,4,5,6,7,8,9,10").split(",").map(Number)
const METAS = [
  { k: { x: 1 } },
  { k: null },
  { alwith: { runInBackground: true } },
  { claudeCode: { parentToolUseId: "b" } },
  { terminal_info: { terminal_id: "a" } },
  { terminal_output: { terminal_id: "a", data: "x" } },
]

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
  // An engine's name chooses its policy.
  await rig.kill("SIGTERM")
  for (const [name, engine] of Object.entries(rig.engines)) {
    for (const policy of Object.keys(policies)) rig.engines[`${policy}-${name}`] = engine
  }
  await rig.launch()
})
afterAll(() => rig.dispose())

type Picker = ReturnType<typeof picker>
/** The variants of an update, the fields that it always has, and the choices for those that it may have. */
type Shape = [variants: string[], fixed: object, optional: Record<string, unknown[]>]

function invent(pick: Picker, count: number): object {
  const word = `w${count}`
  const text = { type: "text", text: word }
  const id = pick(["a", "a", "a", "b"])
  const terminal = { type: "terminal", terminalId: "a" }
  const chunk: Shape = [
    ["agent_message_chunk", "agent_message_chunk", "agent_thought_chunk"],
    { content: pick([text, text, text, { type: "text", text: "" }, { type: "image" }]) },
    pick<Shape[2]>([{}, {}, {}, { messageId: [id], _meta: METAS }]),
  ]
  const tool: Shape = [
    ["tool_call", ...Array(4).fill("tool_call_update")],
    { toolCallId: id },
    {
      content: [[{ type: "content", content: text }], [terminal]],
      status: ["pending", "in_progress", "in_progress", "in_progress", "completed", "failed"],
      title: [word],
      rawOutput: [word],
      rawInput: [{ command: word }],
      _meta: METAS,
    },
  ]
  const plan = { entries: [{ content: word }], planId: id, plan: { type: "markdown", planId: id, content: word } }
  const [variants, fixed, optional] = pick<Shape>([
    ...Array(6).fill(chunk),
    ...Array(8).fill(tool),
    [["agent_message", "agent_thought"], { messageId: id }, { content: [[text]] }],
    [
      ["terminal_update", "terminal_update", "terminal_output_chunk"],
      { terminalId: id, data: "4g==" },
      { output: [{ data: "aGk=" }, { data: "gqw=" }], command: [word] },
    ],
    [["plan", "plan_update", "plan_update", "plan_removed"], plan, {}],
    [["usage_update"], { used: count, size: 999 }, { cost: [{ amount: count, currency: "USD" }] }],
    [["available_commands_update", "novelty"], { availableCommands: [{ name: word }] }, {}],
    [["tool_call_content_chunk"], { toolCallId: id, content: { type: "content", content: text } }, {}],
  ])
  const update: Record<string, unknown> = { ...fixed, sessionUpdate: pick(variants) }
  for (const [name, choices] of Object.entries(optional)) {
    // Now and then a field is null, or of the wrong type.
    update[name] = pick([null, 7, ...Array(16).fill(pick(choices)), ...Array(22).fill(undefined)])
  }
  return update
}

/** A live frame has the time at which a client received it. */
function timeless(chat: Conversation): unknown {
  const isTime = (name: string) => ["at", "startedAt", "endedAt"].includes(name)
  return JSON.parse(JSON.stringify(foldOf(chat), (name, value) => (isTime(name) ? value !== null : value)))
}

test.each(SEEDS)("seed %i", async (seed) => {
  const pick = picker(seed * 7919)
  let count = 0
  const updates = () => Array.from({ length: 60 }, () => `update ${JSON.stringify(invent(pick, count++))}`).join("; ")
  const names = [...Object.keys(policies).map((name) => `${name}-`), ""]
  const launch = { engine: `${names[seed % names.length]}v${1 + (seed % 2)}`, cwd: rig.folder() }
  const port = rig.connect()
  const witness = await Conversation.open(port, { ...FULL, launch })
  const { conversationId } = witness
  await witness.send(updates())
  const go = join(launch.cwd, "go")
  const turn = await witness.send(`${updates()}; title halfway; wait ${go}; ${updates()}`)
  await untilSnapshot(witness, ({ session }) => session.title === "halfway")

  const late = await Conversation.open(rig.connect(), { ...COMPACT, conversationId })
  expect(timeless(late)).toEqual(timeless(witness))
  writeFileSync(go, "")
  await Promise.all([turn.result, late.turn(turn.id).result])
  expect(timeless(late)).toEqual(timeless(witness))
  await expectFormsAlike(port, conversationId)

  const paged = await Conversation.open(rig.connect(), { conversationId, turns: 1 })
  await paged.loadEarlier()
  expect(timeless(paged)).toEqual(timeless(witness))

  const lengthOf = async (compact: boolean) =>
    (await port.conversationHistory({ conversationId, compact })).parts[0]?.entries.length ?? 0
  expect(await lengthOf(true)).toBeLessThan(await lengthOf(false))
  await witness.stop()
})
