// Sending an earlier prompt again, as it was or edited.

import type { GivenBlock } from "../runtime/acp.js"
import { needsNoAwait, reasonOf, refusal } from "../runtime/errors.js"
import { isDeferred } from "../session/index.js"
import type { Conversation } from "./conversation.js"
import type { RewindOptions, SendOptions, TurnHandle } from "./types.js"

/** How to send a prompt again. */
export interface ResendOptions extends SendOptions {
  /** What to send in place of the turn's own prompt. It may hold that prompt's blocks, also those that are deferred. */
  content?: GivenBlock[]
  /** How to rewind to before the turn. With `false` nothing is undone, and the agent keeps its memory. */
  rewind?: RewindOptions | false
}

/**
 * Rewinds to before a turn, and sends its prompt again. If the prompt is refused, the rewind is taken back.
 * A call that was cut short can be repeated under the same `id`.
 */
export function resend(chat: Conversation, turnId: string, options: ResendOptions = {}): Promise<TurnHandle> {
  return needsNoAwait(run(chat, turnId, options))
}

async function run(chat: Conversation, turnId: string, { content, rewind = {}, ...options }: ResendOptions) {
  const { turns, waiting } = chat.snapshot()
  const { id } = options
  const isSent = turns.some((turn) => turn.turnId === id) || waiting.some((prompt) => prompt.id === id)
  if (id !== undefined && isSent) return chat.turn(id)

  const prompt = (await chat.loadTurn(turnId))?.prompt
  if (!prompt) throw refusal("conversationSend", "no_turn", `the history has no prompt of the turn ${turnId}`)
  const inFull = async (block: GivenBlock) =>
    isDeferred(block) ? ((await chat.fetchContent(block)) as GivenBlock) : block
  const blocks = await Promise.all((content ?? prompt.content).map(inFull))

  const rewound = rewind && (await chat.rewind(turnId, rewind).catch(unlessUndone))
  try {
    return await chat.send(blocks, options)
  } catch (error) {
    if (rewound && reasonOf(error) !== "outcome_unknown") await chat.undoRewind().catch(() => {})
    throw error
  }
}

/** The turn exists, so `no_turn` means that it has been undone already. */
function unlessUndone(error: unknown): null {
  if (reasonOf(error) !== "no_turn") throw error
  return null
}
