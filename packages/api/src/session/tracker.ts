/** Waits for the end of a prompt's turn, which ACP v2 reports apart from the prompt's response. */

import type { SessionUpdate } from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { isUpdate } from "./fold.js"
import { isObject } from "./json.js"

/** The update that ends a turn. */
export type IdleUpdate = Extract<SessionUpdate, { sessionUpdate: "state_update"; state: "idle" }>

/** More user messages than this before a receipt cannot all be echoes of prompts. */
const MAX_ECHOES = 64

/** A longer message id is not remembered. */
const MAX_ID_LENGTH = 1024

const ECHOES = ["user_message", "user_message_chunk"]
/** Updates of tools are not among these, since they may be background work. */
const SPEECH = ["agent_message", "agent_message_chunk", "agent_thought", "agent_thought_chunk"]

interface Run {
  hasReceipt: boolean
  /** Whether the agent has spoken since the receipt. */
  worked: boolean
  resolve(idle: IdleUpdate): void
  reject(error: unknown): void
}

/** One session's open prompts. The rule is in SESSION.md, and its vectors in `conformance/turn-ends.json`. */
class OpenPrompts {
  readonly runs = new Set<Run>()
  /** Whether the session last said that it is running or requires action. */
  busy = false
  cancelled = false
  /** The user messages seen while a prompt was open, each with the `idle` that ended its turn. */
  readonly #echoes = new Map<string, IdleUpdate | null>()

  echoed(messageId: string): void {
    const hasRoom = this.#echoes.size < MAX_ECHOES && messageId.length <= MAX_ID_LENGTH
    if (this.runs.size > 0 && hasRoom && !this.#echoes.has(messageId)) this.#echoes.set(messageId, null)
  }

  spoke(): void {
    for (const run of this.runs) run.worked = run.hasReceipt
  }

  received(run: Run, messageId: string): void {
    run.hasReceipt = true
    // A quick turn is over before its receipt.
    const idle = this.#echoes.get(messageId)
    if (!idle) return
    this.#echoes.set(messageId, null)
    run.resolve(idle)
  }

  idle(idle: IdleUpdate): void {
    const received = [...this.runs].filter((run) => run.hasReceipt)
    const confirmsCancel = this.cancelled && idle.stopReason === "cancelled"
    const worked = received.some((run) => run.worked || confirmsCancel)
    const followsEcho = typeof idle.stopReason === "string" && [...this.#echoes.values()].includes(null)
    if (!this.busy && !worked && !followsEcho) return
    this.busy = false
    this.cancelled = false
    for (const [messageId, end] of this.#echoes) this.#echoes.set(messageId, end ?? idle)
    for (const run of received) run.resolve(idle)
  }

  remove(run: Run): void {
    this.runs.delete(run)
    if (this.runs.size > 0) return
    this.#echoes.clear()
    this.cancelled = false
  }
}

/** Pairs each prompt with the `idle` that ends its turn. Give it every update of the sessions that it serves. */
export class PromptTracker {
  /** Only the sessions that are busy or have an open prompt. */
  readonly #sessions = new Map<string, OpenPrompts>()
  #deferred = 0

  /** Takes the `update` of a `session/update` frame. */
  accept(sessionId: string, update: unknown): void {
    if (isUpdate(update)) this.#inOrder(sessionId, () => this.#take(sessionId, update))
  }

  /** A receipt that has come is heard only a microtask later, so what follows it has to wait as long. */
  #inOrder(sessionId: string, step: () => void): void {
    const runs = this.#sessions.get(sessionId)?.runs ?? []
    if (this.#deferred === 0 && [...runs].every((run) => run.hasReceipt)) {
      step()
      return
    }
    this.#deferred++
    void Promise.resolve().then(() => {
      this.#deferred--
      step()
    })
  }

  #take(sessionId: string, update: { sessionUpdate: string; state?: unknown; messageId?: unknown }): void {
    const { sessionUpdate: variant, state, messageId } = update
    const session = this.#sessions.get(sessionId)
    if (ECHOES.includes(variant) && typeof messageId === "string") session?.echoed(messageId)
    if (SPEECH.includes(variant)) session?.spoke()
    if (variant !== "state_update") return
    if (state === "running" || state === "requires_action") this.#open(sessionId).busy = true
    if (state === "idle") session?.idle(update as IdleUpdate)
    this.#forgetIfQuiet(sessionId)
  }

  /** Call it when you send `session/cancel`, so that the agent's `idle` also ends a turn that had not begun. */
  cancel(sessionId: string): void {
    this.#inOrder(sessionId, () => {
      const session = this.#sessions.get(sessionId)
      if (session) session.cancelled = true
    })
  }

  /**
   * Calls `send`, which makes the `session/prompt` request, and resolves with the `idle` that ends that prompt's turn.
   * `onReceipt` gets the id of the user message as soon as the agent answers. A v1 answer has none, and ends the turn.
   */
  run(sessionId: string, send: () => unknown, onReceipt?: (messageId: string) => void): Promise<IdleUpdate> {
    return new Promise<IdleUpdate>((resolve, reject) => {
      const session = this.#open(sessionId)
      const ending =
        <Outcome>(settle: (outcome: Outcome) => void) =>
        (outcome: Outcome) => {
          session.remove(run)
          this.#forgetIfQuiet(sessionId)
          settle(outcome)
        }
      const run: Run = { hasReceipt: false, worked: false, resolve: ending(resolve), reject: ending(reject) }
      session.runs.add(run)
      const received = (receipt: unknown) => {
        if (!session.runs.has(run)) return
        const answer = isObject(receipt) ? receipt : {}
        const { messageId } = answer
        if (typeof messageId !== "string") {
          if (!("stopReason" in answer)) throw new Error("the answer to a prompt has neither messageId nor stopReason")
          return run.resolve({ ...answer, sessionUpdate: "state_update", state: "idle" } as IdleUpdate)
        }
        onReceipt?.(messageId)
        session.received(run, messageId)
      }
      try {
        Promise.resolve(send()).then(received).catch(run.reject)
      } catch (error) {
        run.reject(error)
      }
    })
  }

  /** Rejects every run that is waiting, as when the agent has exited. The tracker can be used again. */
  fail(error: unknown): void {
    for (const session of this.#sessions.values()) {
      for (const run of session.runs) run.reject(error)
    }
    this.#sessions.clear()
  }

  #open(sessionId: string): OpenPrompts {
    const session = this.#sessions.get(sessionId) ?? new OpenPrompts()
    this.#sessions.set(sessionId, session)
    return session
  }

  #forgetIfQuiet(sessionId: string): void {
    const session = this.#sessions.get(sessionId)
    if (session && !session.busy && session.runs.size === 0) this.#sessions.delete(sessionId)
  }
}
