/** Holds the sessions of an application, and tells it when one changes. */

import type { GivenBlock, GivenCommand, GivenOption } from "../runtime/acp.js"
import { Draft } from "./draft.js"
import { addPrompt, createSession, edited, fold } from "./fold.js"
import { foldHistory, type RecordedFrame } from "./history.js"
import { interrupt } from "./lifecycle.js"
import { acknowledge, findAdded, withdraw } from "./prompts.js"
import { shape } from "./shapes.js"
import { subagentFields } from "./timeline.js"
import { turns } from "./turns.js"
import type { FoldPolicy, Session, Turn, UnknownItem } from "./types.js"

const isSubagent = shape(subagentFields)

/** A session into which the application may have put an agent's answer as it came. */
type GivenSession = Omit<Session, "configOptions" | "commands"> & {
  configOptions: GivenOption[]
  commands: GivenCommand[]
}

/** Sessions by id, folded under one policy. */
export class SessionStore {
  /** All that the store knows. Delete a session from it to forget that session. */
  readonly sessions = new Map<string, Session>()
  readonly #policy: FoldPolicy
  #listeners: { listener: (session: Session) => void }[] = []
  #prompts = 0

  constructor(policy: FoldPolicy = {}) {
    this.#policy = policy
  }

  /** The session of this id. Throws if there is none. */
  get(id: string): Session {
    const session = this.sessions.get(id)
    if (!session) throw new Error(`unknown session ${id}: set() it or accept() an update for it first`)
    return session
  }

  /** Adds a session, or replaces the one with its id. */
  set(given: GivenSession): void {
    const session = given as Session
    if (this.sessions.get(session.id) === session) return
    this.sessions.set(session.id, session)
    for (const { listener } of this.#listeners) {
      try {
        listener(session)
      } catch (error) {
        // Reported as unhandled, so that it is seen without harming the fold or the other listeners.
        void Promise.reject(error)
      }
    }
  }

  /** Calls `listener` with each session that changes, until the function returned is called. */
  subscribe(listener: (session: Session) => void): () => void {
    const entry = { listener }
    this.#listeners = [...this.#listeners, entry]
    return () => {
      this.#listeners = this.#listeners.filter((each) => each !== entry)
    }
  }

  /** Folds the `update` of a `session/update` frame, and returns the session. An unknown id is created. */
  accept(id: string, update: unknown): Session {
    return this.acceptAll(id, [update])
  }

  /** Folds several updates as one change, and so copies the session's lists once instead of once for each. */
  acceptAll(id: string, updates: Iterable<unknown>): Session {
    const draft = new Draft(this.#getOrCreate(id), this.#policy)
    for (const update of updates) {
      draft.time = undefined
      if (fold(draft, update)) this.#foldChild(draft, update)
    }
    this.set(draft.session)
    return draft.session
  }

  /**
   * Folds entries of `sessionEvents` at their recorded times, as one change. They may start in the middle of the
   * history, and must follow whatever the session holds already. `prompted` hears the sequence of each prompt
   * that went to the agent, and the lowest number that its turn can have.
   */
  acceptHistory(
    id: string,
    entries: Iterable<RecordedFrame>,
    prompted?: (sequence: number, turn: number) => void,
  ): Session {
    const draft = new Draft(this.#getOrCreate(id), this.#policy)
    foldHistory(draft, entries, (update) => this.#foldChild(draft, update), prompted)
    this.set(draft.session)
    return draft.session
  }

  /** The turns of a session, under the store's policy. */
  turns(id: string): Turn[] {
    return turns(this.get(id), this.#policy)
  }

  /** Shows the user's message at once, and returns its local id. */
  addPrompt(id: string, content: readonly GivenBlock[]): string {
    const session = this.get(id)
    let localId: string
    do localId = `local:${++this.#prompts}`
    while (findAdded(session.items, localId))
    this.set(addPrompt(session, content, localId, this.#policy))
    return localId
  }

  /** Says which of the agent's messages a prompt became, whether or not that message has come yet. */
  acknowledgePrompt(id: string, localId: string, messageId: string): Session {
    return this.#edit(id, (draft) => acknowledge(draft, localId, messageId))
  }

  /** Removes a prompt that was refused or taken back. One that the agent has echoed stays. */
  withdrawPrompt(id: string, localId: string): Session {
    return this.#edit(id, (draft) => withdraw(draft, localId))
  }

  /** Empties the conversation for the agent to replay it. The title, options, commands and usage stay. */
  beginReplay(id: string): Session {
    const { cwd, title, configOptions, commands, usage, cost = null, attached, readOnly } = this.#getOrCreate(id)
    const kept = { title, configOptions, commands, usage, cost, attached, readOnly }
    const session = { ...createSession(id, cwd), ...kept, restoring: true }
    this.set(session)
    return session
  }

  /** For a session whose process is gone: its turn ends, and every open tool becomes `interrupted`. */
  markInterrupted(id: string): Session {
    return this.#edit(id, interrupt)
  }

  #getOrCreate(id: string): Session {
    return this.sessions.get(id) ?? createSession(id, "")
  }

  #edit(id: string, change: (draft: Draft) => void): Session {
    const session = edited(this.get(id), this.#policy, change)
    this.set(session)
    return session
  }

  /** Gives a subagent a session of its own, with what its parent says of it. */
  #foldChild(parent: Draft, update: UnknownItem["update"]): void {
    if (update.sessionUpdate !== "subagent_update" || !isSubagent(update)) return
    const { sessionId, title, cwd, state } = update
    if (sessionId === parent.session.id) return
    const known = this.sessions.get(sessionId)
    const child = new Draft(known ?? { ...createSession(sessionId, ""), readOnly: true }, this.#policy)
    child.time = parent.now
    child.set("title", title)
    child.set("cwd", cwd ?? (cwd === null || child.session.cwd === "" ? parent.session.cwd : undefined))
    if (state) fold(child, { ...state, sessionUpdate: "state_update" })
    this.set(child.session)
  }
}
