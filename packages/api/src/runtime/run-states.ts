// Follows the run states from the first list on, with none lost or out of order.

import type { RuntimeClient } from "./client.js"
import { needsNoAwait } from "./errors.js"
import type { SessionRunState, Unsubscribe } from "./types.js"

/** What `observeRunStates` gives. */
export interface RunStatesObserver {
  /** Resolves once the handler has had its first list. If that cannot be read, it rejects and the observing ends. */
  ready: Promise<void>
  /** Ends the observing, also before it is ready. */
  dispose(): void
}

/** Calls `handler` with the run states as they are, as `"snapshot"`, and then after each change, as `"event"`. */
export function observeRunStates(
  port: Pick<RuntimeClient, "runStates" | "onRunStates">,
  handler: (states: SessionRunState[], source: "snapshot" | "event") => void,
): RunStatesObserver {
  let isDisposed = false
  let hasFirst = false
  let unsubscribe: Unsubscribe | undefined

  function tell(states: SessionRunState[]): void {
    if (isDisposed) return
    const source = hasFirst ? "event" : "snapshot"
    hasFirst = true
    handler(states, source)
  }

  function dispose(): void {
    isDisposed = true
    unsubscribe?.()
    unsubscribe = undefined
  }

  async function begin(): Promise<void> {
    try {
      unsubscribe = await port.onRunStates(tell)
      if (isDisposed) return dispose()
      const states = await port.runStates()
      // Each event holds the whole list, and one that has overtaken this answer may be newer.
      if (!hasFirst) tell(states)
    } catch (error) {
      dispose()
      throw error
    }
  }

  return { ready: needsNoAwait(begin()), dispose }
}
