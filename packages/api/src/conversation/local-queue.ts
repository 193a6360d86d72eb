// The queue of `prompt`. It waits in the page, not in the runtime, so that `withdraw` can answer at once.

import type { ContentBlock } from "../runtime/acp.js"
import type { RuntimePromptResult } from "../runtime/types.js"
import type { WaitingPrompt } from "./types.js"

/** What a local queue needs of its conversation. */
export interface LocalQueueHost {
  /** Whether a turn that this queue did not begin is under way. */
  isBusy(): boolean
  /** Readies the agent, and gives the means to run a turn on it at once; null if things have changed meanwhile. */
  prepare(): Promise<((content: ContentBlock[]) => Promise<RuntimePromptResult>) | null>
  changed(): void
}

export class LocalQueue {
  /** Replaced on each change. */
  waiting: WaitingPrompt[] = []

  readonly #host: LocalQueueHost
  readonly #settlers = new Map<string, (outcome: RuntimePromptResult | Promise<RuntimePromptResult>) => void>()
  #lastId = 0
  #running = false

  constructor(host: LocalQueueHost) {
    this.#host = host
  }

  add(content: ContentBlock[]): Promise<RuntimePromptResult> {
    return new Promise((resolve) => {
      const id = `prompt:${++this.#lastId}`
      this.#settlers.set(id, resolve)
      this.waiting = [...this.waiting, { id, content }]
      this.#host.changed()
    })
  }

  withdraw(id: string): boolean {
    const isWaiting = this.#settlers.has(id)
    if (isWaiting) this.#leave(id, { stopReason: "cancelled", _meta: null })
    return isWaiting
  }

  withdrawAll(): void {
    for (const { id } of this.waiting) this.withdraw(id)
  }

  /** Sends the prompts one by one, for as long as the session is free. */
  async advance(): Promise<void> {
    if (this.#running) return
    this.#running = true
    while (this.waiting.length > 0 && !this.#host.isBusy()) {
      const run = await this.#host.prepare().catch((error) => () => Promise.reject(error))
      const [next] = this.waiting
      if (!run || !next || this.#host.isBusy()) continue
      const turn = run(next.content)
      this.#leave(next.id, turn)
      await turn.catch(() => {})
    }
    this.#running = false
  }

  #leave(id: string, outcome: RuntimePromptResult | Promise<RuntimePromptResult>): void {
    this.#settlers.get(id)?.(outcome)
    this.#settlers.delete(id)
    this.waiting = this.waiting.filter((prompt) => prompt.id !== id)
    this.#host.changed()
  }
}
