// One turn's answer, written to a stream of chunks as it grows.

import type { FinishReason, UIMessageChunk } from "ai"
import type { Conversation } from "../conversation/conversation.js"
import { failureOf } from "../conversation/failure.js"
import type { ConversationSnapshot, TurnResult } from "../conversation/types.js"
import { describeError } from "../runtime/errors.js"
import { chunksBetween } from "./chunks.js"
import { type Part, partsOf } from "./parts.js"

const FINISH_REASONS = new Map<string | null, FinishReason>([
  ["end_turn", "stop"],
  ["max_tokens", "length"],
  ["max_turn_requests", "length"],
  ["refusal", "content-filter"],
])

export class Answer {
  readonly #turnId: string
  readonly #conversation: Conversation
  readonly #write: (chunk: UIMessageChunk) => void
  /** What has been written. Null at first, when the chat may have any part of the message already. */
  #parts: Part[] | null = null

  constructor(conversation: Conversation, turnId: string, messageId: string, write: (chunk: UIMessageChunk) => void) {
    this.#turnId = turnId
    this.#conversation = conversation
    this.#write = write
    write({ type: "start", messageId })
  }

  /** Brings the message up to date. */
  show(snapshot = this.#conversation.snapshot(), isRunning = snapshot.turnId === this.#turnId): void {
    const parts = partsOf(this.#turnIn(snapshot), snapshot, isRunning)
    for (const chunk of chunksBetween(this.#parts, parts)) this.#write(chunk)
    this.#parts = parts
  }

  /**
   * Shows the turn until it ends, and gives its result. It gives null sooner if `signal` aborts or the agent asks for an
   * approval, which a chat sends only once its stream has ended.
   */
  async follow(signal: AbortSignal): Promise<TurnResult | null> {
    if (signal.aborted) return null
    let unsubscribe = () => {}
    try {
      const result = await new Promise<TurnResult | null>((resolve, reject) => {
        signal.addEventListener("abort", () => resolve(null))
        this.#conversation.turn(this.#turnId).result.then(resolve, reject)
        unsubscribe = this.#conversation.subscribe((snapshot) => {
          this.show(snapshot)
          if (this.#parts?.some((part) => part.type === "dynamic-tool" && part.state === "approval-requested"))
            resolve(null)
        })
      })
      if (result) this.show(this.#conversation.snapshot(), false)
      return result
    } finally {
      unsubscribe()
    }
  }

  /** Why the turn ended, in the AI SDK's words. Throws if it failed. */
  finishReason({ state, stopReason, error }: TurnResult): FinishReason {
    if (state !== "failed" && state !== "timed_out") return FINISH_REASONS.get(stopReason) ?? "other"
    const turn = this.#turnIn(this.#conversation.snapshot())
    const cause = (turn && failureOf(turn)?.cause) ?? (error && describeError(error)) ?? "the turn failed"
    this.#write({ type: "message-metadata", messageMetadata: { error: cause } })
    throw new Error(cause, { cause: error })
  }

  #turnIn({ turns }: ConversationSnapshot) {
    return turns.findLast(({ turnId }) => turnId === this.#turnId)
  }
}
