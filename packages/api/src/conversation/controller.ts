// What is behind a `Conversation`: its parts, its snapshot, and the steps that its actions share.

import type { ContentBlock } from "../runtime/acp.js"
import { isAuthRequired, needsNoAwait, reasonOf } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import { Listeners } from "../runtime/listeners.js"
import type { RuntimeLaunch, RuntimePromptResult, Unsubscribe } from "../runtime/types.js"
import type { ConversationInfo } from "../runtime/wire.js"
import { throughBreaks } from "./breaks.js"
import { LocalQueue } from "./local-queue.js"
import { Mirror } from "./mirror.js"
import { Ownership } from "./ownership.js"
import { RunStates } from "./run-state.js"
import { Settings } from "./settings.js"
import { snapshotOf } from "./snapshot.js"
import { newTurnId, promptResultOf, turnHandle } from "./turn.js"
import type {
  ConversationOptions,
  ConversationSnapshot,
  SendOptions,
  TurnHandle,
  WaitingPrompt,
  WithdrawnPrompts,
} from "./types.js"

export class Controller {
  readonly port: FrameRuntimeClient
  /** True for `start`, `attach` and `watch`, which show one session and own its agent while they act. */
  readonly claims: boolean
  readonly mirror: Mirror
  readonly ownership: Ownership
  readonly #settings: Settings
  readonly #runStates: RunStates | null
  readonly #listeners = new Listeners<[]>()
  readonly #stopHearingClose: Unsubscribe
  readonly localQueue = new LocalQueue({
    isBusy: () => this.#isBusy() && !this.ownership.readOnly && !this.#stuck && this.port.closed === null,
    prepare: () => this.#prepare(),
    changed: () => this.#changed(),
  })
  #snapshot: ConversationSnapshot | null = null
  #stale = true
  #announcing = false
  #error: Error | null = null
  /** Set while the agent ignores a cancel. Prompts then fail with it, which is better than a wait without end. */
  #stuck: unknown = null
  #switching: Promise<unknown> = Promise.resolve()
  #closed = false

  constructor(
    port: FrameRuntimeClient,
    info: ConversationInfo,
    options: ConversationOptions,
    claims: boolean,
    sessionId?: string,
  ) {
    this.port = port
    this.claims = claims
    const changed = () => this.#changed()
    const failed = (error: unknown) => this.#fail(error)
    const host = { port, options, showsAll: !claims, updated: () => this.#follow(), changed, failed }
    this.mirror = new Mirror(host, info, sessionId)
    this.ownership = new Ownership(port, this.mirror, options)
    this.#settings = new Settings(port, this.mirror, options)
    this.#runStates = claims ? new RunStates(port, changed) : null
    this.#stopHearingClose = port.onClose((reason) => this.#fail(new Error(reason)))
  }

  /** What there is to draw. */
  snapshot(): ConversationSnapshot {
    if (this.#stale || !this.#snapshot) {
      const local = {
        ...this.#prompts(),
        runState: this.#runStates?.of(this.mirror.thread.current.sessionId) ?? null,
        error: this.#error,
      }
      this.#snapshot = snapshotOf(this.mirror, this.ownership, local, this.#snapshot)
      this.#stale = false
    }
    return this.#snapshot
  }

  /** Calls `listener` at once and after each change, until the function returned is called. */
  subscribe(listener: (snapshot: ConversationSnapshot) => void): Unsubscribe {
    let told = this.snapshot()
    listener(told)
    return this.#listeners.add(() => {
      if (told === this.snapshot()) return
      told = this.snapshot()
      listener(told)
    })
  }

  close(): void {
    if (this.#closed) return
    this.#closed = true
    this.localQueue.withdrawAll()
    this.#listeners.clear()
    this.#stopHearingClose()
    this.#abandonDraft().catch(() => {})
    this.#runStates?.close()
    this.ownership.close()
    this.mirror.close()
  }

  async load(claim = false): Promise<void> {
    try {
      await throughBreaks(this.port, () => Promise.all([this.mirror.load(), this.#runStates?.load()]))
      if (claim) await this.claim(true).catch(unlessUserCanHelp)
    } catch (error) {
      this.close()
      throw error
    }
  }

  /** Those who use `start` remember a session's id, so they could never find an agent again that has made none. */
  async #abandonDraft(): Promise<void> {
    const { conversationId, sessionId, sessions, waiting } = this.mirror.info
    if (!this.claims || this.ownership.readOnly || sessionId !== null || waiting > 0) return
    if (sessions.length === 0) await this.port.conversationDelete({ conversationId })
    else await this.port.conversationStop({ conversationId })
  }

  /** The conversation has changed in the runtime. */
  #follow(): void {
    this.ownership.follow()
    if (this.ownership.watching || this.mirror.onlyWatches) return
    this.#settings.giveSecrets().catch((error) => this.#fail(error))
  }

  /** Whether the runtime has lost a session that its agent may still know, so that the next claim brings it back. */
  isLost(): boolean {
    return this.claims && this.mirror.deleted
  }

  #isBusy(): boolean {
    const { turnId, state } = this.mirror.info
    return turnId !== null || state === "running"
  }

  async claim(force: boolean): Promise<void> {
    if (this.mirror.showsFormer) await this.mirror.branch()
    const wasWatching = this.ownership.watching
    this.ownership.watching = false
    this.mirror.unpin()
    this.#changed()
    try {
      if (this.claims && this.mirror.info.agentId === null) {
        if (wasWatching) await this.#settings.giveEngine()
        await this.#settings.giveAll()
      }
      await this.ownership.claim(force)
    } finally {
      await this.mirror.thread.settled()
      this.#changed()
    }
  }

  /** Claims the agent, if this conversation owns it while it acts. A login or another option may still be wanted. */
  async claimIfDue(): Promise<void> {
    if (this.claims && !this.ownership.owned) await this.claim(false).catch(unlessUserCanHelp)
  }

  async send(prompt: ContentBlock[], { id = newTurnId(), timeoutMs, meta }: SendOptions): Promise<string> {
    const params = { conversationId: this.mirror.info.conversationId, prompt, id, timeoutMs, meta }
    return (await throughBreaks(this.port, () => this.port.conversationSend(params))).turnId
  }

  turn(turnId: string): TurnHandle {
    return turnHandle(this.port, this.mirror.info.conversationId, turnId, () => this.mirror.thread.settled())
  }

  async #prepare(): Promise<((content: ContentBlock[]) => Promise<RuntimePromptResult>) | null> {
    const switching = this.#switching
    await switching
    if (this.#stuck) throw this.#stuck
    this.ownership.check("prompt")
    try {
      const isReady = this.ownership.owned && this.mirror.info.state === "idle"
      if (this.claims && !isReady) await this.claim(false)
    } catch (error) {
      if (switching === this.#switching) throw error
    }
    await this.mirror.thread.settled()
    return switching === this.#switching ? (content) => this.#runTurn(content) : null
  }

  async #runTurn(content: ContentBlock[]): Promise<RuntimePromptResult> {
    const id = newTurnId()
    // After `open`, the runtime's queue shows it.
    const shown = this.claims ? this.mirror.thread.current.addPrompt(content) : null
    let accepted = false
    const unsubscribe = this.port.overhear("promptAccepted", ({ token, messageId }) => {
      if (token !== id) return
      accepted = true
      shown?.acknowledge(messageId)
      this.#changed()
    })
    try {
      await this.send(content, { id })
      const result = await this.turn(id).result
      if (result.rejected) accepted = false
      return promptResultOf(result)
    } catch (error) {
      if (reasonOf(error) === "cancel_unconfirmed") this.#stuck = error
      throw error
    } finally {
      unsubscribe()
      if (!accepted) shown?.withdraw()
      this.#changed()
    }
  }

  switch(params: { launch?: RuntimeLaunch; budget?: number; options?: Record<string, string | boolean> }) {
    const run = async () => {
      if (this.mirror.showsFormer) await this.mirror.branch()
      if (this.mirror.info.agentId !== null) this.ownership.check("start")
      if (this.claims && this.mirror.info.agentId === null) await this.#settings.giveAll()
      const claim = this.claims || this.ownership.owned
      await this.port.conversationSwitch({ ...params, conversationId: this.mirror.info.conversationId, claim })
      this.#settings.launch = params.launch ?? this.#settings.launch
      if (claim) await this.claim(false).catch(unlessUserCanHelp)
      await this.mirror.thread.settled()
    }
    const switched = run()
    this.#switching = Promise.allSettled([this.#switching, switched])
    return switched
  }

  async givingBack(action: () => Promise<unknown>): Promise<WithdrawnPrompts> {
    const ours = this.localQueue.waiting
    this.localQueue.withdrawAll()
    const sent = await this.mirror.queue.withdrawnBy(action)
    await this.mirror.thread.settled()
    return [...sent, ...ours] as WithdrawnPrompts
  }

  #prompts(): { waiting: WaitingPrompt[]; withdrawn: WaitingPrompt[] } {
    if (this.claims) return { waiting: this.localQueue.waiting, withdrawn: [] }
    const { queue, thread } = this.mirror
    queue.update()
    // A prompt stays in sight until the agent's copy of it is among the turns.
    const leaving = queue.running && thread.current.awaitsEcho ? [queue.running] : []
    return { waiting: [...leaving, ...queue.waiting, ...this.localQueue.waiting], withdrawn: queue.withdrawn }
  }

  /** As `act`, for what a client may do only while nobody else owns the agent. */
  change<Result>(method: string, action: (id: { conversationId: string }) => Promise<Result>): Promise<Result> {
    return this.act(async () => {
      this.ownership.check(method)
      return action({ conversationId: this.mirror.info.conversationId })
    })
  }

  /** Runs an action of the user, whose failure also shows in the snapshot. */
  act<Result>(action: () => Promise<Result>): Promise<Result> {
    const act = async () => {
      if (this.#closed) throw new Error("the conversation is closed")
      this.#error = null
      this.#changed()
      try {
        return await action()
      } catch (error) {
        this.#fail(error)
        throw error
      }
    }
    return needsNoAwait(act())
  }

  #fail(error: unknown): void {
    this.#error = error instanceof Error ? error : new Error(String(error))
    this.#changed()
  }

  /** The changes of one tick are announced together. */
  #changed(): void {
    this.#stale = true
    if (this.#announcing) return
    this.#announcing = true
    void Promise.resolve().then(() => {
      this.#announcing = false
      if (!this.#isBusy()) this.#stuck = null
      void this.localQueue.advance()
      this.#listeners.emit()
    })
  }
}

/** A wish for a login or for another option is no failure of a start: the conversation is needed to grant it. */
function unlessUserCanHelp(error: unknown): void {
  if (!isAuthRequired(error) && reasonOf(error) !== "option_refused") throw error
}
