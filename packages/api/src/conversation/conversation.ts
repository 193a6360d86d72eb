// A whole chat with an agent as one object: what to draw, and what the user can do.

import { blocksOf } from "../agent/agent.js"
import { checkResponse, type PendingResponse, randomKey } from "../agent/requests.js"
import type { ContentBlock } from "../runtime/acp.js"
import { isAuthRequired, needsNoAwait, reasonOf, refusal } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import { Listeners } from "../runtime/listeners.js"
import type { Rule, RuntimeLaunch, RuntimeMeta, RuntimePromptResult, Unsubscribe } from "../runtime/types.js"
import type { ConversationInfo } from "../runtime/wire.js"
import { PromptLine } from "./line.js"
import { Mirror } from "./mirror.js"
import { Ownership } from "./ownership.js"
import { RunStates } from "./run-state.js"
import { Settings, settingsOf, sleepOnTheWire } from "./settings.js"
import { describe } from "./snapshot.js"
import { TURNS } from "./thread.js"
import { promptResultOf, throughBreaks, turnHandle } from "./turn.js"
import type {
  ConversationOptions,
  ConversationSnapshot,
  LoginInput,
  OpenConversationOptions,
  SendOptions,
  TurnHandle,
  WaitingPrompt,
  WithdrawnPrompts,
} from "./types.js"

/**
 * A conversation of the runtime, kept in step with it.
 * No method needs to be awaited: one that fails rejects, and also shows in the snapshot's `error`.
 */
export class Conversation {
  readonly #port: FrameRuntimeClient
  /** True for `start`, `attach` and `watch`, which show one session and own its agent while they act. */
  readonly #claims: boolean
  readonly #mirror: Mirror
  readonly #ownership: Ownership
  readonly #settings: Settings
  readonly #runStates: RunStates | null
  readonly #listeners = new Listeners<[]>()
  readonly #stopHearingClose: Unsubscribe
  readonly #line = new PromptLine({
    isBusy: () => this.#isBusy() && !this.#ownership.readOnly && !this.#stuck && this.#port.closed === null,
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

  private constructor(
    port: FrameRuntimeClient,
    info: ConversationInfo,
    options: ConversationOptions,
    claims: boolean,
    sessionId?: string,
  ) {
    this.#port = port
    this.#claims = claims
    const changed = () => this.#changed()
    const failed = (error: unknown) => this.#fail(error)
    const host = { port, options, showsAll: !claims, updated: () => this.#follow(), changed, failed }
    this.#mirror = new Mirror(host, info, sessionId)
    this.#ownership = new Ownership(port, this.#mirror, options)
    this.#settings = new Settings(port, this.#mirror, options)
    this.#runStates = claims ? new RunStates(port, changed) : null
    this.#stopHearingClose = port.onClose((reason) => this.#fail(new Error(reason)))
  }

  /** Finds or makes a conversation. It claims nothing and waits for no agent: the first `send` starts one. */
  static open(port: FrameRuntimeClient, options: OpenConversationOptions): Promise<Conversation> {
    return Conversation.#obtain(port, "conversationOpen", options)
  }

  /**
   * Makes a conversation of a session that only its agent holds, and resolves with its history. `port.engineSessions`
   * lists such sessions. One that the runtime has already gives its conversation, and a failure leaves none behind.
   */
  static import(
    port: FrameRuntimeClient,
    options: OpenConversationOptions & { sessionId: string; launch: RuntimeLaunch & { cwd: string } },
  ): Promise<Conversation> {
    return Conversation.#obtain(port, "conversationImport", options)
  }

  static async #obtain(
    port: FrameRuntimeClient,
    method: "conversationOpen" | "conversationImport",
    options: OpenConversationOptions,
  ): Promise<Conversation> {
    // The other options are the runtime's.
    const { handlers, policy, turns, maxInline, ...params } = options
    params.sleepAfterMs = sleepOnTheWire(params.sleepAfterMs)
    return new Conversation(port, await port[method](params), options, false).#load()
  }

  /** Starts an agent and a session in `launch.cwd`. If the agent wants a login first, the snapshot's `login` says so. */
  static async start(
    port: FrameRuntimeClient,
    launch: RuntimeLaunch,
    options: ConversationOptions = {},
  ): Promise<Conversation> {
    const info = await port.conversationOpen({ ...settingsOf(options), launch, sleepAfterMs: "never" })
    return new Conversation(port, info, { ...options, launch }, true).#load(true)
  }

  /** Takes over a session. If its agent is gone, starts another and has it resume the session. */
  static async attach(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions = {}) {
    return (await Conversation.#find(port, sessionId, options)).#load(true)
  }

  /** Shows a session, live or stored, and claims nothing. `takeOver` makes it one that can act. */
  static async watch(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions = {}) {
    return (await Conversation.#find(port, sessionId, options)).#load()
  }

  static async #find(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions): Promise<Conversation> {
    const { launch } = options
    const info = await port.conversationOpen({ sessionId }).catch((error) => {
      if (reasonOf(error) !== "no_session" && reasonOf(error) !== "no_conversation") throw error
      if (!launch) throw refusal("attachSession", "no_session", `the runtime has no session ${sessionId}`)
      return port.conversationOpen({ sessionId, launch, sleepAfterMs: "never" })
    })
    const conversation = new Conversation(port, info, options, true, sessionId)
    conversation.#ownership.watching = true
    return conversation
  }

  /** Names the conversation until it is deleted: what to remember for `open`. */
  get conversationId(): string {
    return this.#mirror.info.conversationId
  }

  /** The snapshot's `sessionId`: what to remember for `attach` and `watch`. */
  get sessionId(): string {
    return this.#mirror.thread.current.sessionId
  }

  /** What there is to draw. It gives the same object until something changes, and works without its `this`. */
  readonly snapshot = (): ConversationSnapshot => {
    if (this.#stale || !this.#snapshot) {
      const local = { ...this.#prompts(), runState: this.#runStates?.of(this.sessionId) ?? null, error: this.#error }
      this.#snapshot = describe(this.#mirror, this.#ownership, local, this.#snapshot)
      this.#stale = false
    }
    return this.#snapshot
  }

  /** Calls `listener` at once and after each change, until the function returned is called. It works without its `this`. */
  readonly subscribe = (listener: (snapshot: ConversationSnapshot) => void): Unsubscribe => {
    let told = this.snapshot()
    listener(told)
    return this.#listeners.add(() => {
      if (told === this.snapshot()) return
      told = this.snapshot()
      listener(told)
    })
  }

  /** Puts a turn in the runtime's line, and resolves once it is stored. It then runs once, with or without this client. */
  send(content: string | ContentBlock[], options: SendOptions = {}): Promise<TurnHandle> {
    return this.#change("conversationSend", async () => this.turn(await this.#send(blocksOf(content), options)))
  }

  /** The turn of this id, whoever sent it and whenever. */
  turn(turnId: string): TurnHandle {
    return turnHandle(this.#port, this.conversationId, turnId, () => this.#mirror.thread.settled())
  }

  /** Takes back a turn that was sent, and tells whether it was still waiting. */
  withdrawTurn(turnId: string): Promise<boolean> {
    return this.#change("conversationWithdraw", (id) => this.#port.conversationWithdraw({ ...id, turnId }))
  }

  /** Replaces the prompt of a turn that is waiting. */
  editTurn(turnId: string, content: string | ContentBlock[]): Promise<void> {
    return this.#change("conversationEdit", async (id) => {
      await this.#port.conversationEdit({ ...id, turnId, prompt: blocksOf(content) })
    })
  }

  /** Puts these waiting turns first, in this order. */
  reorderTurns(turnIds: string[]): Promise<void> {
    return this.#change("conversationReorder", async (id) => {
      await this.#port.conversationReorder({ ...id, turnIds })
    })
  }

  /**
   * Runs a turn, and resolves when the snapshot shows its end. While another turn runs, it waits in this page's line.
   * An agent that has died is started again first.
   */
  prompt(content: string | ContentBlock[]): Promise<RuntimePromptResult> {
    return this.#change("prompt", () => this.#line.add(blocksOf(content)))
  }

  /**
   * Takes back a prompt that is still `waiting`, which then ends as `cancelled`. Tells whether it was in time.
   * Of a turn that was given to `send`, only `withdrawTurn` can tell that for certain.
   */
  withdraw(id: string): boolean {
    if (this.#line.withdraw(id)) return true
    const isWaiting = !this.#claims && this.#mirror.queue.isWaiting(id)
    if (isWaiting) void this.withdrawTurn(id)
    return isWaiting
  }

  /** Stops the running turn and its questions, and gives back the prompts that wait behind it. */
  cancel(): Promise<WithdrawnPrompts> {
    return this.#act(() =>
      this.#givingBack(async () => {
        const { agentId, waiting, conversationId } = this.#mirror.info
        if (this.#ownership.watching && agentId === null && waiting === 0) return
        this.#ownership.check("cancel")
        if (!this.#isLost()) await this.#port.conversationCancel({ conversationId })
      }),
    )
  }

  /** Ends the agent's process and its turn, and gives back the waiting prompts. The next prompt starts another. */
  stop(): Promise<WithdrawnPrompts> {
    return this.#change("stop", (id) => this.#givingBack(async () => this.#isLost() || this.#port.conversationStop(id)))
  }

  /** Starts the agent ahead of the next prompt, and resolves once it is ready. */
  wake(): Promise<void> {
    return this.#change("conversationWake", async (id) => {
      if (this.#claims) await this.#claim(false)
      else await this.#port.conversationWake({ ...id, wait: true })
      await this.#mirror.thread.settled()
    })
  }

  /** Ends the agent, drops the waiting prompts, and erases the conversation for good. */
  delete(): Promise<void> {
    return this.#change("conversationDelete", async (id) => {
      this.#line.withdrawAll()
      await this.#port.conversationDelete(id)
    })
  }

  /**
   * Answers one of the `pending` questions; one that is no longer open is left alone. For a permission, the chosen
   * `optionId` is enough. The history keeps `by` as who answered.
   */
  answer(key: string, response: string | PendingResponse, { by }: { by?: string } = {}): Promise<void> {
    return this.#act(async () => {
      const { questions } = this.#mirror
      const pending = questions.pending.find((question) => question.key === key)
      if (!pending) return
      const answer: PendingResponse =
        typeof response === "string" ? { outcome: { outcome: "selected", optionId: response } } : response
      checkResponse(pending, answer)
      this.#ownership.check("acpRespond")
      if (this.#claims && !this.#mirror.info.owner) this.#ownership.claim(false).catch(() => {})
      await questions.answer(key, answer, by)
    })
  }

  /** Sets one of the session's `configOptions`, such as its model or mode. Every later agent is given it too. */
  setConfigOption(configId: string, value: string | boolean): Promise<void> {
    return this.#change("setConfigOption", async () => {
      if (this.#claims && !this.#ownership.owned) await this.#claim(false).catch(unlessUserCanHelp)
      await this.#port.conversationSetOption({ conversationId: this.conversationId, configId, value })
      await this.#mirror.thread.settled()
    })
  }

  /** Gives it a title that the agent's do not replace. `""` lets the agent choose again. */
  setTitle(title: string): Promise<void> {
    return this.#change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, title })
    })
  }

  /** Sets these labels, and leaves the others. Null removes one. */
  setLabels(labels: Record<string, string | null>): Promise<void> {
    return this.#change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, labels })
    })
  }

  /** Replaces the rules that answer its permission requests. They also apply to the requests that are open. */
  setRules(rules: readonly Rule[]): Promise<void> {
    return this.#change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, rules: [...rules] })
    })
  }

  /** Sets how long its agent may be without work before it is stopped. `Infinity` means `"never"`. */
  setSleepAfter(milliseconds: number | "never"): Promise<void> {
    return this.#change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, sleepAfterMs: sleepOnTheWire(milliseconds) })
    })
  }

  /** Logs in by one of the snapshot's `login.methods`, and resolves once the agent is ready. */
  login(method: string | LoginInput, meta?: RuntimeMeta): Promise<void> {
    const input = typeof method === "string" ? { methodId: method } : method
    return this.#change("login", async () => {
      if (this.#claims && !this.#ownership.owned) await this.#claim(false).catch(unlessUserCanHelp)
      await this.#port.conversationLogin({ conversationId: this.conversationId, meta, ...input })
      await this.#mirror.thread.settled()
    })
  }

  /** Takes the agent from whoever owns it, or starts one if there is none. Then only this client may act. */
  takeOver(): Promise<void> {
    return this.#act(() => this.#claim(true))
  }

  /** Adds up to `turns` turns before the first one shown. */
  loadEarlier(turns = TURNS): Promise<void> {
    return this.#act(async () => {
      await this.#mirror.thread.loadEarlier(turns)
      await this.#mirror.thread.settled()
    })
  }

  /** Reads the content block or raw output that a link stands for; `isDeferred` tells such a link. */
  fetchContent({ uri }: { uri: string }): Promise<unknown> {
    const params = { conversationId: this.conversationId, uri }
    return needsNoAwait(throughBreaks(this.#port, () => this.#port.conversationContent(params)))
  }

  /** Says that the user has seen the conversation as it is now, so it is no longer `unread`. */
  markRead(): Promise<void> {
    const { sessionId, runState, unread } = this.snapshot()
    const isDue = sessionId !== "" && (runState !== null || unread)
    return needsNoAwait(isDue ? this.#port.markRead(sessionId, runState?.version) : Promise.resolve())
  }

  /**
   * Goes on in a new session of another engine, which gets a transcript of at most `budget` characters with the next
   * prompt. A running turn is cancelled and the former agent stopped; if the new one does not start, nothing changes.
   * A watcher may call it once the session has no live agent.
   */
  switchEngine(
    launch: RuntimeLaunch,
    { budget, options }: { budget?: number; options?: Record<string, string | boolean> } = {},
  ): Promise<void> {
    return this.#act(() => this.#switch({ launch, budget, options }))
  }

  /** Goes on in a new session of the same engine, with a transcript: the way on when the agent has forgotten its session. */
  carryOn({ budget }: { budget?: number } = {}): Promise<void> {
    return this.#act(() => this.#switch({ budget }))
  }

  /** Stops listening, and withdraws what waits in this page's line. The agent and the turns that were sent carry on. */
  close(): void {
    if (this.#closed) return
    this.#closed = true
    this.#line.withdrawAll()
    this.#listeners.clear()
    this.#stopHearingClose()
    this.#abandonDraft().catch(() => {})
    this.#runStates?.close()
    this.#ownership.close()
    this.#mirror.close()
  }

  async #load(claim = false): Promise<Conversation> {
    try {
      await throughBreaks(this.#port, () => Promise.all([this.#mirror.load(), this.#runStates?.load()]))
      if (claim) await this.#claim(true).catch(unlessUserCanHelp)
      return this
    } catch (error) {
      this.close()
      throw error
    }
  }

  /** Those who use `start` remember a session's id, so they could never find an agent again that has made none. */
  async #abandonDraft(): Promise<void> {
    const { conversationId, sessionId, sessions, waiting } = this.#mirror.info
    if (!this.#claims || this.#ownership.readOnly || sessionId !== null || waiting > 0) return
    if (sessions.length === 0) await this.#port.conversationDelete({ conversationId })
    else await this.#port.conversationStop({ conversationId })
  }

  /** The conversation has changed in the runtime. */
  #follow(): void {
    this.#ownership.follow()
    if (!this.#ownership.watching) this.#settings.giveSecrets().catch((error) => this.#fail(error))
  }

  /** Whether the runtime has lost a session that its agent may still know, so that the next claim brings it back. */
  #isLost(): boolean {
    return this.#claims && this.#mirror.deleted
  }

  #isBusy(): boolean {
    const { turnId, state } = this.#mirror.info
    return turnId !== null || state === "running"
  }

  async #claim(force: boolean): Promise<void> {
    if (this.#mirror.showsFormer) await this.#mirror.branch()
    const wasWatching = this.#ownership.watching
    this.#ownership.watching = false
    this.#mirror.unpin()
    this.#changed()
    try {
      if (this.#claims && this.#mirror.info.agentId === null) {
        if (wasWatching) await this.#settings.giveEngine()
        await this.#settings.giveAll()
      }
      await this.#ownership.claim(force)
    } finally {
      await this.#mirror.thread.settled()
      this.#changed()
    }
  }

  async #send(prompt: ContentBlock[], { id = newTurnId(), timeoutMs, meta }: SendOptions): Promise<string> {
    const params = { conversationId: this.conversationId, prompt, id, timeoutMs, meta }
    return (await throughBreaks(this.#port, () => this.#port.conversationSend(params))).turnId
  }

  async #prepare(): Promise<((content: ContentBlock[]) => Promise<RuntimePromptResult>) | null> {
    const switching = this.#switching
    await switching
    if (this.#stuck) throw this.#stuck
    this.#ownership.check("prompt")
    try {
      const isReady = this.#ownership.owned && this.#mirror.info.state === "idle"
      if (this.#claims && !isReady) await this.#claim(false)
    } catch (error) {
      if (switching === this.#switching) throw error
    }
    await this.#mirror.thread.settled()
    return switching === this.#switching ? (content) => this.#runTurn(content) : null
  }

  async #runTurn(content: ContentBlock[]): Promise<RuntimePromptResult> {
    const id = newTurnId()
    // After `open`, the runtime's line shows it.
    const shown = this.#claims ? this.#mirror.thread.current.addPrompt(content) : null
    let accepted = false
    const unsubscribe = this.#port.overhear("promptAccepted", ({ token, messageId }) => {
      if (token !== id) return
      accepted = true
      shown?.acknowledge(messageId)
      this.#changed()
    })
    try {
      await this.#send(content, { id })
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

  #switch(params: { launch?: RuntimeLaunch; budget?: number; options?: Record<string, string | boolean> }) {
    const run = async () => {
      if (this.#mirror.showsFormer) await this.#mirror.branch()
      if (this.#mirror.info.agentId !== null) this.#ownership.check("start")
      if (this.#claims && this.#mirror.info.agentId === null) await this.#settings.giveAll()
      const claim = this.#claims || this.#ownership.owned
      await this.#port.conversationSwitch({ ...params, conversationId: this.conversationId, claim })
      this.#settings.launch = params.launch ?? this.#settings.launch
      if (claim) await this.#claim(false).catch(unlessUserCanHelp)
      await this.#mirror.thread.settled()
    }
    const switched = run()
    this.#switching = Promise.allSettled([this.#switching, switched])
    return switched
  }

  async #givingBack(action: () => Promise<unknown>): Promise<WithdrawnPrompts> {
    const ours = this.#line.waiting
    this.#line.withdrawAll()
    const sent = await this.#mirror.queue.withdrawnBy(action)
    await this.#mirror.thread.settled()
    return [...sent, ...ours] as WithdrawnPrompts
  }

  #prompts(): { waiting: WaitingPrompt[]; withdrawn: WaitingPrompt[] } {
    if (this.#claims) return { waiting: this.#line.waiting, withdrawn: [] }
    const { queue, thread } = this.#mirror
    queue.update()
    // A prompt stays in sight until the agent's copy of it is among the turns.
    const leaving = queue.running && thread.current.awaitsEcho ? [queue.running] : []
    return { waiting: [...leaving, ...queue.waiting, ...this.#line.waiting], withdrawn: queue.withdrawn }
  }

  /** As `#act`, for what a client may do only while nobody else owns the agent. */
  #change<Result>(method: string, action: (id: { conversationId: string }) => Promise<Result>): Promise<Result> {
    return this.#act(async () => {
      this.#ownership.check(method)
      return action({ conversationId: this.conversationId })
    })
  }

  #act<Result>(action: () => Promise<Result>): Promise<Result> {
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
      void this.#line.advance()
      this.#listeners.emit()
    })
  }
}

/** A wish for a login or for another option is no failure of a start: the conversation is needed to grant it. */
function unlessUserCanHelp(error: unknown): void {
  if (!isAuthRequired(error) && reasonOf(error) !== "option_refused") throw error
}

function newTurnId(): string {
  return `t-${randomKey()}`
}
