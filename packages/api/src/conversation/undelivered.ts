// The prompts whose turns failed before they reached the agent. No history has them, so they are not among the turns.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { TurnInfo } from "../runtime/wire.js"
import type { UndeliveredPrompt } from "./types.js"

const MOST = 50

export class Undelivered {
  /** Oldest first. Replaced on each change. */
  prompts: UndeliveredPrompt[] = []

  #turns: { place: number; prompt: UndeliveredPrompt }[] = []

  /** A failed turn never changes again, so reads and events may come in any order. */
  hear({ turnId: id, state, place, sequence, prompt: content, error }: TurnInfo): void {
    if (state !== "failed" || sequence != null || !content || !error) return
    if (this.prompts.some((prompt) => prompt.id === id)) return
    const turns = [...this.#turns, { place, prompt: { id, content, error } }]
    this.#turns = turns.sort((a, b) => a.place - b.place).slice(-MOST)
    this.prompts = this.#turns.map(({ prompt }) => prompt)
  }

  async load(port: FrameRuntimeClient, conversationId: string): Promise<void> {
    const { items } = await port.conversationTurns({ conversationId, state: "failed", limit: MOST })
    for (const turn of items) this.hear(turn)
  }
}
