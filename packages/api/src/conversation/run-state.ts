// The run state of one session, for the conversations that were not opened with `Conversation.open`.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { SessionRunState, Unsubscribe } from "../runtime/types.js"

export class RunStates {
  readonly close: Unsubscribe
  readonly #port: FrameRuntimeClient
  #all: SessionRunState[] = []
  /** The state that was last given out, and the list and the session that it was looked up for. */
  #found: { state: SessionRunState | null; all: SessionRunState[]; sessionId: string } | null = null

  constructor(port: FrameRuntimeClient, changed: () => void) {
    this.#port = port
    this.close = port.overhear("runStates", ({ sessions }) => {
      this.#all = sessions
      changed()
    })
  }

  async load(): Promise<void> {
    const before = this.#all
    const all = await this.#port.runStates()
    if (this.#all === before) this.#all = all
  }

  /** It is the same object until it changes. */
  of(sessionId: string): SessionRunState | null {
    const former = this.#found
    if (former?.all === this.#all && former.sessionId === sessionId) return former.state
    const next = this.#all.find((state) => state.sessionId === sessionId) ?? null
    const state = former && JSON.stringify(former.state) === JSON.stringify(next) ? former.state : next
    this.#found = { state, all: this.#all, sessionId }
    return state
  }
}
