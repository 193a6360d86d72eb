/** Most of a history is runs of frames that differ only in their text. This reads those without parsing each whole. */

import { isText } from "./guards.js"
import type { UnknownItem } from "./types.js"

type Update = UnknownItem["update"]

const KEY = '"text":'

export function updateIn(line: string): unknown {
  try {
    const frame = JSON.parse(line)
    return frame.method === "session/update" ? frame.params.update : undefined
  } catch {
    return undefined
  }
}

/** The text of a chunk from the agent, if it is plain and so joins its neighbours. */
function plainText(update: unknown): unknown {
  const { sessionUpdate: variant, content } = Object(update)
  const streamed = variant === "agent_message_chunk" || variant === "agent_thought_chunk"
  return streamed && isText(content) && content.annotations == null && content._meta == null ? content.text : null
}

/** A chunk's line, with a gap where its text was. */
export class Stencil {
  private proven: boolean | undefined

  private constructor(
    private readonly update: Update,
    private readonly before: string,
    private readonly after: string,
  ) {}

  static of(line: string, update: Update): Stencil | undefined {
    const text = plainText(update)
    if (typeof text !== "string" || text === "") return undefined
    const field = KEY + JSON.stringify(text)
    const at = line.lastIndexOf(field)
    return at < 0 ? undefined : new Stencil(update, line.slice(0, at + KEY.length), line.slice(at + field.length))
  }

  /** The text of `line`, if nothing else sets it apart. */
  textIn(line: string): string | undefined {
    const { before, after } = this
    if (line.slice(0, before.length) !== before || !line.endsWith(after)) return undefined
    // The gap was found by a search, which may have hit another field that has the same text.
    this.proven ??= plainText(updateIn(`${before}""${after}`)) === ""
    try {
      const text = this.proven && JSON.parse(line.slice(before.length, line.length - after.length))
      return typeof text === "string" ? text : undefined
    } catch {
      return undefined
    }
  }

  filled(text: string): Update {
    return { ...this.update, content: { ...(this.update.content as object), text } }
  }
}
