/** Random scripts. Ids come from a small pool, so that frames meet; some updates are malformed on purpose. */

import fc from "fast-check"

const { array, constant, constantFrom, oneof, record } = fc

const id = constantFrom("a", "b", "c", "__proto__", "local:1", "item:2")
const words = constantFrom("", "a", "ab", "你好", "🙂", "x\ny\n", "x\n")
const nullable = (value) => oneof({ arbitrary: value, weight: 4 }, constant(null))
const object = (required, optional = {}) =>
  record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true })
const tagged = (type, required, optional = {}) => object({ type: constant(type), ...required }, optional)
const few = (value) => array(value, { maxLength: 2 })

const terminalReport = object({ terminal_id: id }, { data: words, cwd: words, exit_code: fc.nat(2) })
const meta = oneof(
  object({}, { up: nullable(id), bg: fc.boolean(), ns: nullable(object({}, { x: nullable(words), y: words })) }),
  object({ alwith: object({}, { synthetic: constant(true), runInBackground: constant(true) }) }),
  object({ alwith: object({}, { refusal: constantFrom("denied", "cancelled"), cancelled: constant(true) }) }),
  object({ claudeCode: object({ parentToolUseId: id }) }),
  object({}, { terminal_info: terminalReport, terminal_output: terminalReport, terminal_exit: terminalReport }),
)
const block = oneof(
  { arbitrary: tagged("text", { text: words }), weight: 6 },
  tagged("text", { text: words }, { annotations: nullable(constant({})) }),
  tagged("image", { data: words }),
)
const entry = oneof(
  tagged("content", { content: block }),
  tagged("terminal", { terminalId: id }),
  tagged("diff", { path: id, newText: words }, { oldText: nullable(words) }),
)
const base64 = oneof(
  array(constantFrom(0x61, 0x80, 0xa0, 0xbd, 0xc3, 0xe4, 0xed, 0xf0, 0x9f, 0xff), { maxLength: 5 }).map((bytes) =>
    Buffer.from(bytes).toString("base64"),
  ),
  fc.string({ unit: constantFrom("Q", "/", "=", " ", "-"), maxLength: 6 }),
)
const state = object(
  { state: constantFrom("idle", "idle", "running", "running", "requires_action", "unknown") },
  {
    stopReason: nullable(constantFrom("end_turn", "cancelled", "error", "_error")),
    usage: nullable(object({ totalTokens: fc.nat(9) })),
    error: object({ message: words }),
    background: few(oneof(tagged("tool_call", { toolCallId: id }), tagged("terminal", { terminalId: id }))),
  },
)
const option = object(
  { name: words },
  {
    id,
    configId: constantFrom("mode", "a"),
    category: constantFrom("mode", "model", null),
    options: few(object({}, { group: id, value: id })),
    _meta: constant({ alwith: { legacy: true } }),
  },
)

const patch = (fields) => Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, nullable(value)]))
const variant = (weight, names, required, optional = {}) => ({
  weight,
  arbitrary: object({ sessionUpdate: constantFrom(...names), ...required }, patch({ ...optional, _meta: meta })),
})
const statuses = constantFrom("pending", "in_progress", "completed", "failed", "_own")

const wellFormed = oneof(
  variant(
    8,
    ["user_message_chunk", "agent_message_chunk", "agent_thought_chunk"],
    { content: block },
    { messageId: id },
  ),
  variant(
    5,
    ["user_message", "user_message", "agent_message", "agent_thought"],
    { messageId: id },
    { content: few(block) },
  ),
  { weight: 8, arbitrary: state.map((fields) => ({ sessionUpdate: "state_update", ...fields })) },
  variant(
    8,
    ["tool_call", "tool_call_update", "tool_call_update"],
    { toolCallId: id },
    {
      name: id,
      title: words,
      kind: words,
      status: statuses,
      content: few(entry),
      rawInput: object({ command: words }),
    },
  ),
  variant(1, ["tool_call_content_chunk"], { toolCallId: id, content: entry }),
  variant(1, ["terminal_update"], { terminalId: id }, { command: words, output: object({ data: base64 }) }),
  variant(2, ["terminal_output_chunk"], { terminalId: id, data: base64 }),
  variant(1, ["plan"], { entries: few(object({ content: words })) }),
  variant(1, ["plan_update"], { plan: tagged("markdown", { planId: id, content: words }) }),
  variant(1, ["plan_removed"], { planId: id }),
  variant(1, ["compaction_update"], { compactionId: id }, { status: statuses, summary: few(block), error: words }),
  variant(1, ["compaction_summary_chunk", "session_message_chunk"], {
    compactionId: id,
    messageId: id,
    content: block,
  }),
  variant(1, ["session_message"], { messageId: id }, { content: few(block), senderSessionId: id }),
  variant(1, ["subagent_update"], { sessionId: constantFrom("s", "child") }, { title: words, cwd: words, state }),
  variant(2, ["config_option_update", "current_mode_update"], { configOptions: few(option), currentModeId: id }),
  variant(
    1,
    ["usage_update"],
    { used: fc.nat(9), size: fc.nat(9) },
    { cost: constant({ amount: 0.5, currency: "EUR" }) },
  ),
  variant(2, ["session_info_update", "notice", "replay_complete", "_custom"], {}, { title: words }),
)

const junk = constantFrom(null, true, 1.5, -1, "x", [], ["x"], [{}], {}, { type: "text" }, { completed: null })
const damaged = fc.tuple(wellFormed, fc.nat(), junk).map(([update, index, value]) => {
  const keys = Object.keys(update)
  return { ...update, [keys[index % keys.length]]: value }
})

export const update = oneof({ arbitrary: wellFormed, weight: 12 }, damaged)

export const policy = oneof(
  object(
    { parentKey: constant("up"), outlivesKey: constant("bg") },
    { toolContent: constant("append"), meta: constant("top-level"), outlivesName: id },
  ),
  object({}, { engine: constantFrom("claude", "codex", "gemini") }),
)

const localId = constantFrom("local:1", "local:2", "local:3")
const timed = object({ at: fc.nat(500), update })
const step = oneof(
  { arbitrary: object({ update }), weight: 24 },
  { arbitrary: object({ addPrompt: few(block) }), weight: 4 },
  { arbitrary: object({ acknowledgePrompt: localId, messageId: id }), weight: 4 },
  object({ withdrawPrompt: localId }),
  object({ do: constantFrom("beginReplay", "clearRestoring", "clearRestoring", "markInterrupted") }),
  object({ history: array(timed, { maxLength: 6 }), from: fc.nat(1) }),
  timed,
)

export const updates = array(update, { maxLength: 40, size: "max" })

export const script = object({ policy, steps: array(step, { maxLength: 40, size: "max" }) })
