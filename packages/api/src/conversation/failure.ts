// Why a turn failed, for people. Agents pass on a model's error as JSON, and often say it as a message too.

import { describeError } from "../runtime/errors.js"
import { type MessageItem, type Turn, textOf } from "../session/index.js"

/** How a failed turn is told to the user. */
export interface TurnFailure {
  /** The cause in words, or null if the agent gave none. */
  cause: string | null
  /** The turn's last message, if it only says the same. Leave it out, and the cause is shown once. */
  repeatedBy: MessageItem | null
}

/** Why a turn failed; null if it did not. */
export function failureOf({ error, entries }: Turn): TurnFailure | null {
  if (!error) return null
  if (!error.error?.message) return { cause: null, repeatedBy: null }
  const cause = inWords(describeError(error.error)).replace(/^Internal error: /, "")
  const last = entries.at(-1)
  if (last?.kind !== "assistant") return { cause, repeatedBy: null }
  const said = inWords(textOf(last.content).trim())
  const repeats = said !== "" && cause.endsWith(said) && last.content.every(({ type }) => type === "text")
  return { cause, repeatedBy: repeats ? last : null }
}

/** `text` with the JSON in it replaced by that JSON's message. Gateways wrap one such error in another. */
function inWords(text: string): string {
  const start = text.search(/\[?\{/)
  const end = text.lastIndexOf(text[start] === "[" ? "]" : "}") + 1
  if (start < 0 || end <= start) return text
  try {
    const [body] = [JSON.parse(text.slice(start, end))].flat()
    const message = [body.error?.message, body.message, body.error, body.detail].find((it) => typeof it === "string")
    return message ? text.slice(0, start) + inWords(message) + text.slice(end) : text
  } catch {
    return text
  }
}
