// A turn that the runtime keeps: its id, and the wait for its result.

import { randomKey } from "../agent/keys.js"
import { needsNoAwait, RuntimeRequestError } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimePromptResult } from "../runtime/types.js"
import { throughBreaks } from "./breaks.js"
import type { TurnHandle, TurnResult } from "./types.js"

export function newTurnId(): string {
  return `t-${randomKey()}`
}

/** Nothing is asked of the runtime until `result` is read. It resolves after `shown` has. */
export function turnHandle(
  port: FrameRuntimeClient,
  conversationId: string,
  turnId: string,
  shown: () => Promise<void>,
): TurnHandle {
  let result: Promise<TurnResult> | undefined
  const wait = async () => {
    const turn = await throughBreaks(port, () => port.conversationTurn({ conversationId, turnId, wait: true }))
    await shown()
    return { ...turn, text: turn.text ?? "" }
  }
  return {
    turnId,
    id: turnId,
    get result() {
      result ??= needsNoAwait(wait())
      return result
    },
  }
}

/** A turn's end as `prompt` gives it, which throws if the prompt was refused or its agent ended. */
export function promptResultOf({ state, stopReason, error, rejected, meta }: TurnResult): RuntimePromptResult {
  if (state === "stopped") return { stopReason: "cancelled", _meta: { alwith: { stopped: true } } }
  if (error && rejected) throw new RuntimeRequestError("prompt", error)
  return { stopReason, ...(error && { error }), _meta: meta }
}
