// Carries a conversation into another engine's session, as text in front of the first prompt.

import { type Turn, type TurnEntry, textOf } from "../session/index.js"

const OPENING = "This conversation began with another agent. Its transcript follows; carry on from where it ends.\n\n"
const CLOSING = "\n\n(End of the transcript. The user's next message follows.)"
const OMISSION = "(Earlier parts are left out.)\n\n"

function describe(entry: TurnEntry): string[] {
  if (entry.kind === "tool") return [`Tool (${entry.status}): ${entry.title ?? entry.name ?? entry.toolKind}`]
  if (entry.kind === "compaction") return [`Summary: ${textOf(entry.summary)}`]
  if (entry.kind === "user") return [`User: ${textOf(entry.content)}`]
  return entry.kind === "assistant" ? [`Agent: ${textOf(entry.content)}`] : []
}

/** `turns` as text, after what was `carried` into them: the last `budget` characters at most, or null for nothing. */
export function transcribe(carried: string | null, turns: Turn[], budget: number): string | null {
  const parts = turns.flatMap(({ prompt, entries }) => (prompt ? [prompt, ...entries] : entries)).flatMap(describe)
  const whole = (carried ? [carried, ...parts] : parts).join("\n\n")
  if (whole.length <= budget) return whole || null
  if (budget <= OMISSION.length) return null
  // The cut may fall inside a surrogate pair.
  return OMISSION + whole.slice(OMISSION.length - budget).replace(/^[\udc00-\udfff]/, "")
}

/** The text that goes to the agent. */
export function wrapTranscript(transcript: string): string {
  return OPENING + transcript + CLOSING
}

/** Whether a stored frame may hold a transcript. */
export function mentionsTranscript(line: string): boolean {
  return line.includes(OPENING.trimEnd())
}

/** Splits the echo of a prompt into its transcript and the user's own words; null for any other update. */
export function unwrapTranscript(update: unknown): { transcript: string; update: unknown } | null {
  const { sessionUpdate, content } = Object(update)
  const isChunk = sessionUpdate === "user_message_chunk"
  if (!isChunk && (sessionUpdate !== "user_message" || !Array.isArray(content))) return null
  const [first, ...others] = isChunk ? [content] : content
  const text = first?.text
  if (typeof text !== "string" || !text.startsWith(OPENING) || !text.includes(CLOSING)) return null
  const end = text.lastIndexOf(CLOSING)
  const rest = text.slice(end + CLOSING.length).trimStart()
  const blocks = rest ? [{ ...first, text: rest }, ...others] : others
  const stripped = { ...Object(update), content: isChunk ? blocks[0] : blocks }
  return { transcript: text.slice(OPENING.length, end), update: stripped.content ? stripped : undefined }
}
