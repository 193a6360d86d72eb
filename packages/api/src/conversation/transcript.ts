// Finds the transcript that the runtime puts in front of a new session's first prompt, so that it is not drawn.

const OPENING = "This conversation began with another agent. Its transcript follows; carry on from where it ends.\n\n"
const CLOSING = "\n\n(End of the transcript. The user's next message follows.)"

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
