// Waits for the result of a turn that the runtime keeps.

import { DISCONNECTED, LOST_IN_BREAK, needsNoAwait, RuntimeRequestError } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimePromptResult } from "../runtime/types.js"
import type { TurnHandle, TurnResult } from "./types.js"

/** Makes a request again when a break in the connection has cost it. It must be one that can be repeated. */
export async function throughBreaks<Result>(port: FrameRuntimeClient, request: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await request()
    } catch (error) {
      if (!wasLostInBreak(error) || port.closed !== null) throw error
    }
  }
}

function wasLostInBreak(error: unknown): boolean {
  return error instanceof RuntimeRequestError && error.code === DISCONNECTED && error.message === LOST_IN_BREAK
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
