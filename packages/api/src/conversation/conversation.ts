// A whole chat with an agent as one object: what to draw, and what the user can do.

import { blocksOf } from "../agent/agent.js"
import { checkResponse, type PendingResponse } from "../agent/requests.js"
import type { GivenBlock } from "../runtime/acp.js"
import { needsNoAwait, reasonOf, refusal } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { Rule, RuntimeLaunch, RuntimeMeta, RuntimePromptResult, Unsubscribe } from "../runtime/types.js"
import { throughBreaks } from "./breaks.js"
import { Controller } from "./controller.js"
import type { Mirror } from "./mirror.js"
import type { Ownership } from "./ownership.js"
import { settingsOf, sleepOnTheWire } from "./settings.js"
import { TURNS } from "./thread.js"
import type {
  ConversationOptions,
  ConversationSnapshot,
  ConversationTurn,
  LoginInput,
  OpenConversationOptions,
  SendOptions,
  TurnHandle,
  WithdrawnPrompts,
} from "./types.js"
import { WorkspaceActions } from "./workspace.js"

/** The settings of a conversation that `start`, `attach` or `watch` makes. */
const OWNED = { sleepAfterMs: "never", checkpoints: false } as const

/**
 * A conversation of the runtime, kept in step with it.
 * No method needs to be awaited: one that fails rejects, and also shows in the snapshot's `error`.
 */
export class Conversation extends WorkspaceActions {
  readonly #controller: Controller
  readonly #port: FrameRuntimeClient
  readonly #mirror: Mirror
  readonly #ownership: Ownership

  private constructor(controller: Controller) {
    super(controller)
    this.#controller = controller
    this.#port = controller.port
    this.#mirror = controller.mirror
    this.#ownership = controller.ownership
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
    const { handlers, policy, turns, maxInline, sleepAfterMs, worktree, ...params } = options
    const info = await port[method]({
      ...params,
      sleepAfterMs: sleepOnTheWire(sleepAfterMs),
      worktree: worktree === true ? {} : worktree || undefined,
    })
    return Conversation.#load(new Controller(port, info, options, false))
  }

  /** Starts an agent and a session in `launch.cwd`. If the agent wants a login first, the snapshot's `login` says so. */
  static async start(
    port: FrameRuntimeClient,
    launch: RuntimeLaunch,
    options: ConversationOptions = {},
  ): Promise<Conversation> {
    const info = await port.conversationOpen({ ...settingsOf(options), launch, ...OWNED })
    return Conversation.#load(new Controller(port, info, { ...options, launch }, true), true)
  }

  /** Takes over a session. If its agent is gone, starts another and has it resume the session. */
  static async attach(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions = {}) {
    return Conversation.#load(await Conversation.#find(port, sessionId, options), true)
  }

  /** Shows a session, live or stored, and claims nothing. `takeOver` makes it one that can act. */
  static async watch(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions = {}) {
    return Conversation.#load(await Conversation.#find(port, sessionId, options))
  }

  static async #find(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions): Promise<Controller> {
    const { launch } = options
    const info = await port.conversationOpen({ sessionId }).catch((error) => {
      if (reasonOf(error) !== "no_session" && reasonOf(error) !== "no_conversation") throw error
      if (!launch) throw refusal("attachSession", "no_session", `the runtime has no session ${sessionId}`)
      return port.conversationOpen({ sessionId, launch, ...OWNED })
    })
    const controller = new Controller(port, info, options, true, sessionId)
    controller.ownership.watching = true
    return controller
  }

  static async #load(controller: Controller, claim = false): Promise<Conversation> {
    await controller.load(claim)
    return new Conversation(controller)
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
  readonly snapshot = (): ConversationSnapshot => this.#controller.snapshot()

  /** Calls `listener` at once and after each change, until the function returned is called. It works without its `this`. */
  readonly subscribe = (listener: (snapshot: ConversationSnapshot) => void): Unsubscribe =>
    this.#controller.subscribe(listener)

  /** Puts a turn in the runtime's queue, and resolves once it is stored. It then runs once, with or without this client. */
  send(content: string | GivenBlock[], options: SendOptions = {}): Promise<TurnHandle> {
    return this.#controller.change("conversationSend", async () =>
      this.turn(await this.#controller.send(blocksOf(content), options)),
    )
  }

  /** The turn of this id, whoever sent it and whenever. */
  turn(turnId: string): TurnHandle {
    return this.#controller.turn(turnId)
  }

  /** Takes back a turn that was sent, and tells whether it was still waiting. */
  withdrawTurn(turnId: string): Promise<boolean> {
    return this.#controller.change("conversationWithdraw", (id) => this.#port.conversationWithdraw({ ...id, turnId }))
  }

  /** Replaces the prompt of a turn that is waiting. */
  editTurn(turnId: string, content: string | GivenBlock[]): Promise<void> {
    return this.#controller.change("conversationEdit", async (id) => {
      await this.#port.conversationEdit({ ...id, turnId, prompt: blocksOf(content) })
    })
  }

  /** Puts these waiting turns first, in this order. */
  reorderTurns(turnIds: string[]): Promise<void> {
    return this.#controller.change("conversationReorder", async (id) => {
      await this.#port.conversationReorder({ ...id, turnIds })
    })
  }

  /**
   * Runs a turn, and resolves when the snapshot shows its end. While another turn runs, it waits in this page's queue.
   * An agent that has died is started again first.
   */
  prompt(content: string | GivenBlock[]): Promise<RuntimePromptResult> {
    return this.#controller.change("prompt", () => this.#controller.localQueue.add(blocksOf(content)))
  }

  /**
   * Takes back a prompt that is still `waiting`, which then ends as `cancelled`. Tells whether it was in time.
   * Of a turn that was given to `send`, only `withdrawTurn` can tell that for certain.
   */
  withdraw(id: string): boolean {
    if (this.#controller.localQueue.withdraw(id)) return true
    const isWaiting = !this.#controller.claims && this.#mirror.queue.isWaiting(id)
    if (isWaiting) void this.withdrawTurn(id)
    return isWaiting
  }

  /** Stops the running turn and its questions, and gives back the prompts that wait behind it. */
  cancel(): Promise<WithdrawnPrompts> {
    return this.#controller.act(() =>
      this.#controller.givingBack(async () => {
        const { agentId, waiting, conversationId } = this.#mirror.info
        if (this.#ownership.watching && agentId === null && waiting === 0) return
        this.#ownership.check("cancel")
        if (!this.#controller.isLost()) await this.#port.conversationCancel({ conversationId })
      }),
    )
  }

  /** Ends the agent's process and its turn, and gives back the waiting prompts. The next prompt starts another. */
  stop(): Promise<WithdrawnPrompts> {
    return this.#controller.change("stop", (id) =>
      this.#controller.givingBack(async () => this.#controller.isLost() || this.#port.conversationStop(id)),
    )
  }

  /** Starts the agent ahead of the next prompt, and resolves once it is ready. */
  wake(): Promise<void> {
    return this.#controller.change("conversationWake", async (id) => {
      if (this.#controller.claims) await this.#controller.claim(false)
      else await this.#port.conversationWake({ ...id, wait: true })
      await this.#mirror.thread.settled()
    })
  }

  /**
   * Ends the agent, drops the waiting prompts, and erases the conversation for good, with its worktree.
   * While that holds uncommitted work, it is refused with `uncommitted_work` unless `force` is given.
   */
  delete({ force }: { force?: boolean } = {}): Promise<void> {
    return this.#controller.change("conversationDelete", async (id) => {
      // A deletion that may be refused must cost no prompt.
      if (force || !this.#mirror.info.worktree) this.#controller.localQueue.withdrawAll()
      await this.#port.conversationDelete({ ...id, force })
      this.#controller.localQueue.withdrawAll()
    })
  }

  /**
   * Answers one of the `pending` questions; one that is no longer open is left alone. For a permission, the chosen
   * `optionId` is enough. The history keeps `by` as who answered.
   */
  answer(key: string, response: string | PendingResponse, { by }: { by?: string } = {}): Promise<void> {
    return this.#controller.act(async () => {
      const { questions } = this.#mirror
      const pending = questions.pending.find((question) => question.key === key)
      if (!pending) return
      const answer: PendingResponse =
        typeof response === "string" ? { outcome: { outcome: "selected", optionId: response } } : response
      checkResponse(pending, answer)
      this.#ownership.check("acpRespond")
      if (this.#controller.claims && !this.#mirror.info.owner) this.#ownership.claim(false).catch(() => {})
      await questions.answer(key, answer, by)
    })
  }

  /** Sets one of the session's `configOptions`, such as its model or mode. Every later agent is given it too. */
  setConfigOption(configId: string, value: string | boolean): Promise<void> {
    return this.#controller.change("setConfigOption", async () => {
      await this.#controller.claimIfDue()
      await this.#port.conversationSetOption({ conversationId: this.conversationId, configId, value })
      await this.#mirror.thread.settled()
    })
  }

  /** Gives it a title that the agent's do not replace. `""` lets the agent choose again. */
  setTitle(title: string): Promise<void> {
    return this.#controller.change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, title })
    })
  }

  /** Sets these labels, and leaves the others. Null removes one. */
  setLabels(labels: Record<string, string | null>): Promise<void> {
    return this.#controller.change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, labels })
    })
  }

  /** Replaces the rules that answer its permission requests. They also apply to the requests that are open. */
  setRules(rules: readonly Rule[]): Promise<void> {
    return this.#controller.change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, rules: [...rules] })
    })
  }

  /** Sets how long its agent may be without work before it is stopped. `Infinity` means `"never"`. */
  setSleepAfter(milliseconds: number | "never"): Promise<void> {
    return this.#controller.change("conversationUpdate", async (id) => {
      await this.#port.conversationUpdate({ ...id, sleepAfterMs: sleepOnTheWire(milliseconds) })
    })
  }

  /** Logs in by one of the snapshot's `login.methods`, and resolves once the agent is ready. */
  login(method: string | LoginInput, meta?: RuntimeMeta): Promise<void> {
    const input = typeof method === "string" ? { methodId: method } : method
    return this.#controller.change("login", async () => {
      await this.#controller.claimIfDue()
      await this.#port.conversationLogin({ conversationId: this.conversationId, meta, ...input })
      await this.#mirror.thread.settled()
    })
  }

  /** Takes the agent from whoever owns it, or starts one if there is none. Then only this client may act. */
  takeOver(): Promise<void> {
    return this.#controller.act(() => this.#controller.claim(true))
  }

  /** Adds up to `turns` turns before the first one shown. */
  loadEarlier(turns = TURNS): Promise<void> {
    return this.#controller.act(async () => {
      await this.#mirror.thread.loadEarlier(turns)
      await this.#mirror.thread.settled()
    })
  }

  /**
   * Adds earlier turns until this one is among the snapshot's `turns`, and gives it. Null if it never went to the agent,
   * or retention has removed it.
   */
  loadTurn(turnId: string): Promise<ConversationTurn | null> {
    return this.#controller.act(async () => {
      await this.#mirror.loadBackTo(turnId)
      return this.snapshot().turns.find((turn) => turn.turnId === turnId) ?? null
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
    return this.#controller.act(() => this.#controller.switch({ launch, budget, options }))
  }

  /** Goes on in a new session of the same engine, with a transcript: the way on when the agent has forgotten its session. */
  carryOn({ budget }: { budget?: number } = {}): Promise<void> {
    return this.#controller.act(() => this.#controller.switch({ budget }))
  }

  /** Stops listening, and withdraws what waits in this page's queue. The agent and the turns that were sent carry on. */
  close(): void {
    this.#controller.close()
  }
}
