// A list of listeners, none of which can harm the others.

import type { Unsubscribe } from "./types.js"

declare const console: { error(...values: unknown[]): void }

export class Listeners<Args extends unknown[]> {
  // Replaced on each change, so that `emit` need not copy it.
  #entries: readonly { handler: ((...args: Args) => void) | null }[] = []

  get size(): number {
    return this.#entries.length
  }

  add(handler: (...args: Args) => void): Unsubscribe {
    const entry: { handler: typeof handler | null } = { handler }
    this.#entries = [...this.#entries, entry]
    return () => {
      entry.handler = null
      this.#entries = this.#entries.filter((other) => other !== entry)
    }
  }

  emit(...args: Args): void {
    for (const { handler } of this.#entries) {
      try {
        handler?.(...args)
      } catch (error) {
        console.error("@alwith/api: a listener threw", error)
      }
    }
  }

  clear(): void {
    this.#entries = []
  }
}
