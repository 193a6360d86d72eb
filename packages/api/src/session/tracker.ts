/** Waits for the end of a prompt's turn, which ACP v2 reports apart from the prompt's response. */

import type { SessionUpdate } from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { isUpdate } from "./fold.js"
import { isObject } from "./json.js"

/** The update that ends a turn. */
export type IdleUpdate = Extract<SessionUpdate, { sessionUpdate: "state_update"; state: "idle" }>

interface Run {
  sessionId: string
  /** The id in the receipt, once that has come. */
  messageId: string | undefined
  /** The user messages seen since the prompt was sent, each with the first `idle` after it. */
  echoes: Map<string, IdleUpdate | null>
  /** Whether work began after the prompt was sent, and the `idle` that ended it. */
  began: boolean
  ended: IdleUpdate | null
  resolve(idle: IdleUpdate): void
  reject(error: unknown): void
}

/** Pairs each prompt with the `idle` that ends its turn. Give it every update of the sessions that it serves. */
export class PromptTracker {
  readonly #runs = new Set<Run>()
  readonly #busy = new Set<string>()

  /** Takes the `update` of a `session/update` frame. */
  accept(sessionId: string, update: unknown): void {
    if (!isUpdate(update)) return
    const { sessionUpdate: variant, state, messageId } = update
    const echo = (variant === "user_message" || variant === "user_message_chunk") && typeof messageId === "string"
    if (!echo && variant !== "state_update") return
    const wasBusy = this.#busy.has(sessionId)
    const busy = state === "running" || state === "requires_action"
    if (busy) this.#busy.add(sessionId)
    else if (state === "idle") this.#busy.delete(sessionId)

    for (const run of this.#runs) {
      if (run.sessionId !== sessionId) continue
      if (echo) run.echoes.set(messageId, run.echoes.get(messageId) ?? null)
      else if (busy && !wasBusy) Object.assign(run, { began: true, ended: null })
      else if (state === "idle") {
        const idle = update as IdleUpdate
        // A bare `idle` from a session that was not working only repeats its state.
        const ends = wasBusy || update.stopReason != null
        for (const [id, end] of run.echoes) run.echoes.set(id, end ?? idle)
        if (run.began) run.ended ??= idle
        if (run.messageId !== undefined && (ends || run.echoes.has(run.messageId))) run.resolve(idle)
      }
    }
  }

  /**
   * Calls `send`, which makes the `session/prompt` request, and resolves with the `idle` that ends that prompt's turn.
   * `onReceipt` gets the id of the user message as soon as the agent answers. A v1 answer has none, and ends the turn.
   */
  run(sessionId: string, send: () => unknown, onReceipt?: (messageId: string) => void): Promise<IdleUpdate> {
    let run: Run
    return new Promise<IdleUpdate>((resolve, reject) => {
      run = { sessionId, messageId: undefined, echoes: new Map(), began: false, ended: null, resolve, reject }
      this.#runs.add(run)
      const received = (receipt: unknown) => {
        if (!this.#runs.has(run)) return
        const answer = isObject(receipt) ? receipt : {}
        const { messageId } = answer
        if (typeof messageId !== "string") {
          if (!("stopReason" in answer)) throw new Error("the answer to a prompt has neither messageId nor stopReason")
          return resolve({ ...answer, sessionUpdate: "state_update", state: "idle" } as IdleUpdate)
        }
        run.messageId = messageId
        onReceipt?.(messageId)
        // A quick turn is over before its receipt has been read.
        const idle = run.echoes.size > 0 ? run.echoes.get(messageId) : run.ended
        if (idle) resolve(idle)
      }
      Promise.resolve(send()).then(received).catch(reject)
    }).finally(() => this.#runs.delete(run))
  }

  /** Rejects every run that is waiting, as when the agent has exited. The tracker can be used again. */
  fail(error: unknown): void {
    for (const run of this.#runs) run.reject(error)
    this.#runs.clear()
    this.#busy.clear()
  }
}
