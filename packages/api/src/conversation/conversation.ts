// A whole chat with an agent as one object: what to draw, and what the user can do.

import { blocksOf } from "../agent/agent.js"
import { checkResponse, type PendingResponse } from "../agent/requests.js"
import type { ContentBlock } from "../runtime/acp.js"
import { isAuthRequired, needsNoAwait, reasonOf, refusal, wasStopped } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import { Listeners } from "../runtime/listeners.js"
import type { RuntimeLaunch, RuntimeMeta, RuntimePromptResult, Unsubscribe } from "../runtime/types.js"
import { type Session, textOf } from "../session/index.js"
import { findStored } from "./history.js"
import { PromptLine } from "./line.js"
import { Thread, type ThreadHost, TURNS } from "./thread.js"
import { wrapTranscript } from "./transcript.js"
import type { ConversationOptions, ConversationSnapshot } from "./types.js"

const TRANSCRIPT_BUDGET = 40_000

/**
 * A session, its agent and its questions, kept in step with the runtime.
 * No method needs to be awaited: one that fails rejects, and also shows in the snapshot's `error`.
 */
export class Conversation {
  readonly #host: ThreadHost
  readonly #listeners = new Listeners<[]>()
  readonly #stopHearingClose: Unsubscribe
  readonly #line = new PromptLine({
    isBusy: () => {
      const { claim } = this.#thread
      return claim.busy && !claim.readOnly && !this.#stuck && this.#host.port.closed === null
    },
    prepare: () => this.#prepare(),
    changed: () => this.#changed(),
  })
  #thread: Thread
  #snapshot: ConversationSnapshot | null = null
  #stale = true
  #announcing = false
  #error: Error | null = null
  /** The agent ignores a cancel. The runtime then refuses prompts at once, which is better than a wait without end. */
  #stuck = false
  #turn: Promise<unknown> = Promise.resolve()
  #switching: Promise<unknown> = Promise.resolve()
  #closed = false

  private constructor(
    port: FrameRuntimeClient,
    options: ConversationOptions,
    sessionId: string,
    launch: RuntimeLaunch,
  ) {
    this.#host = { port, options, changed: () => this.#changed(), failed: (error) => this.#fail(error) }
    this.#thread = new Thread(this.#host, sessionId, { ...launch, cwd: launch.cwd ?? "." })
    this.#stopHearingClose = port.onClose((reason) => this.#fail(new Error(reason)))
  }

  /** Starts an agent and a session in `launch.cwd`. If the agent wants a login first, the snapshot's `login` says so. */
  static start(
    port: FrameRuntimeClient,
    launch: RuntimeLaunch,
    options: ConversationOptions = {},
  ): Promise<Conversation> {
    return new Conversation(port, options, "", launch).#open(true)
  }

  /** Takes over a session. If its agent is gone, starts another and has it resume the session. */
  static async attach(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions = {}) {
    return (await Conversation.#find(port, sessionId, options)).#open(true)
  }

  /** Shows a session, live or stored, and claims nothing. `takeOver` makes it one that can act. */
  static async watch(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions = {}) {
    return (await Conversation.#find(port, sessionId, options)).#open(false)
  }

  static async #find(port: FrameRuntimeClient, sessionId: string, options: ConversationOptions): Promise<Conversation> {
    const stored = await findStored(port, (session) => session.sessionId === sessionId)
    const engine = options.launch?.engine ?? stored?.engine
    if (engine === undefined) throw refusal("attachSession", "no_session", `the runtime has no session ${sessionId}`)
    const launch = { ...options.launch, engine, cwd: options.launch?.cwd ?? (stored?.cwd || undefined) }
    const conversation = new Conversation(port, options, sessionId, launch)
    conversation.#thread.title = stored?.title || null
    conversation.#thread.claim.continues = stored?.continues ?? null
    return conversation
  }

  /** The snapshot's `sessionId`: what to remember for `attach` and `watch`. */
  get sessionId(): string {
    return this.#thread.claim.sessionId
  }

  /** What there is to draw. It gives the same object until something changes, and works without its `this`. */
  readonly snapshot = (): ConversationSnapshot => {
    if (this.#stale || !this.#snapshot) {
      const next = this.#describe()
      if (!this.#snapshot || !isShallowEqual(next, this.#snapshot)) this.#snapshot = next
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

  /**
   * Runs a turn, and resolves when the snapshot shows its end. While another turn runs, it waits in line.
   * An agent that has died is started again first.
   */
  prompt(content: string | ContentBlock[]): Promise<RuntimePromptResult> {
    return this.#act(async () => {
      // It is refused now, not after the running turn, unless a `takeOver` is under way.
      if (this.#thread.claim.readOnly) await this.#thread.claim.ensure("prompt")
      if (this.#closed) throw closedError()
      return this.#line.add(blocksOf(content))
    })
  }

  /** Takes back a prompt that is still `waiting`, which then ends as `cancelled`. Tells whether it was in time. */
  withdraw(id: string): boolean {
    return this.#line.withdraw(id)
  }

  /** Stops the running turn, with its questions and the prompts that wait behind it. */
  cancel(): Promise<void> {
    return this.#act(async () => {
      this.#line.withdrawAll()
      const { claim } = this.#thread
      if (claim.agentId === null || claim.runState === null) return
      await this.#host.port.cancel((claim.owned && claim.agentId) || (await claim.ensure("cancel")), claim.sessionId)
    })
  }

  /** Answers one of the `pending` questions. For a permission, the chosen `optionId` is enough. */
  answer(key: string, response: string | PendingResponse): Promise<void> {
    return this.#act(async () => {
      const { claim, requests } = this.#thread
      const pending = requests.get(key)
      if (!pending) return
      const answer: PendingResponse =
        typeof response === "string" ? { outcome: { outcome: "selected", optionId: response } } : response
      checkResponse(pending, answer)
      if (!claim.owned && !claim.attaching) await claim.ensure("acpRespond")
      await requests.answer(key, answer)
    })
  }

  /** Sets one of the session's `configOptions`, such as its model or mode. */
  setConfigOption(configId: string, value: string | boolean): Promise<void> {
    return this.#act(async () => {
      const thread = this.#thread
      const agentId = await thread.claim.ensure("setConfigOption")
      await this.#host.port.setConfigOption(agentId, thread.claim.sessionId, configId, value)
      await thread.timeline.settled()
    })
  }

  /** Logs in by one of the snapshot's `login.methods`, then opens the session if that was refused before. */
  login(methodId: string, meta?: RuntimeMeta): Promise<void> {
    return this.#act(async () => void (await this.#thread.claim.logIn(methodId, meta)))
  }

  /** Takes the agent from whoever owns it, or starts one if there is none. */
  takeOver(): Promise<void> {
    return this.#act(async () => void (await this.#thread.claim.take()))
  }

  /** Adds up to `turns` turns before the first one shown. */
  loadEarlier(turns = TURNS): Promise<void> {
    return this.#act(() => this.#thread.timeline.loadEarlier(turns))
  }

  /** Says that the user has seen the session as it is now, so `done` becomes `idle`. */
  markRead(): Promise<void> {
    const { runState } = this.#thread.claim
    return needsNoAwait(runState ? this.#host.port.markRead(runState.sessionId, runState.version) : Promise.resolve())
  }

  /**
   * Goes on in a new session of another engine, which gets a transcript of at most `budget` characters with the next
   * prompt. A running turn is cancelled and the former agent stopped; if the new one does not start, nothing changes.
   * A watcher may call it once the session has no live agent.
   */
  switchEngine(launch: RuntimeLaunch, { budget = TRANSCRIPT_BUDGET }: { budget?: number } = {}): Promise<void> {
    return this.#act(() => {
      const switched = this.#switching.then(() => this.#switch(launch, budget))
      this.#switching = switched.catch(() => {})
      return switched
    })
  }

  /** Ends the agent's process, and its turn as `cancelled`. The session stays, and the next prompt starts another. */
  stop(): Promise<void> {
    return this.#act(() => {
      this.#thread.claim.check("stop")
      this.#line.withdrawAll()
      return this.#thread.claim.stop()
    })
  }

  /** Stops listening and withdraws the waiting prompts. The agent carries on, and can be attached again. */
  close(): void {
    this.#closed = true
    this.#line.withdrawAll()
    this.#listeners.clear()
    this.#stopHearingClose()
    this.#thread.close()
  }

  async #open(take: boolean, later: string[] = []): Promise<Conversation> {
    try {
      await open(this.#thread, take)
      await this.#recallTranscript([...later, this.sessionId])
      return this
    } catch (error) {
      this.close()
      throw error
    }
  }

  /** Between a switch of engine and the next prompt, the transcript is only in the window that switched. */
  async #recallTranscript(later: string[]): Promise<void> {
    const thread = this.#thread
    const { claim, timeline } = thread
    // An agent that uses an id again can close a circle.
    if (claim.continues === null || later.includes(claim.continues)) return
    if (timeline.carried !== null || timeline.hasEarlier) return
    const former = await Conversation.#find(this.#host.port, claim.continues, {}).catch((error) => {
      if (reasonOf(error) !== "no_session") throw error
    })
    if (!former) return
    await former.#open(false, later)
    thread.carrying = await former.#thread.transcript(TRANSCRIPT_BUDGET).finally(() => former.close())
    this.#changed()
  }

  async #prepare(): Promise<((content: ContentBlock[]) => Promise<RuntimePromptResult>) | null> {
    const switching = this.#switching
    await switching
    const thread = this.#thread
    const agentId = await thread.claim.ensure("prompt")
    await thread.timeline.settled()
    if (switching !== this.#switching) return null
    return (content) => {
      const turn = this.#runTurn(thread, agentId, content)
      this.#turn = turn.catch(() => {})
      return turn
    }
  }

  async #runTurn(thread: Thread, agentId: string, content: ContentBlock[]): Promise<RuntimePromptResult> {
    const { port } = this.#host
    const { claim, timeline } = thread
    // Another window may have brought it meanwhile, and a command is one only at the start of a prompt.
    const isDue = (timeline.carried === null || thread.dropped) && !isCommand(content, timeline.view.session)
    const carrying = isDue ? thread.carrying : null
    const token = Math.random().toString(36).slice(2)
    const shown = timeline.addPrompt(content)
    let accepted = false
    const unsubscribe = port.listen("promptAccepted", (event) => {
      if (event.token !== token) return
      accepted = true
      shown.acknowledge(event.messageId)
      this.#changed()
    })
    try {
      const prompt = carrying ? [...blocksOf(wrapTranscript(carrying)), ...content] : content
      const result = await port.prompt(agentId, claim.sessionId, prompt, undefined, token)
      if (!accepted) shown.withdraw()
      else if (carrying) thread.dropped = result.stopReason === "error"
      claim.login = null
      return result
    } catch (error) {
      shown.withdraw()
      if (wasStopped(error)) return { stopReason: "cancelled", _meta: { alwith: { stopped: true } } }
      claim.hearFailure(error)
      this.#stuck = reasonOf(error) === "cancel_unconfirmed"
      throw error
    } finally {
      unsubscribe()
      await timeline.settled()
      this.#changed()
    }
  }

  async #switch(launch: RuntimeLaunch, budget: number): Promise<void> {
    const { port } = this.#host
    const former = this.#thread
    const { claim } = former
    if (claim.agentId !== null) claim.check("start")
    const next = new Thread(this.#host, "", { ...launch, cwd: launch.cwd ?? claim.launch.cwd })
    next.claim.continues = claim.sessionId || claim.continues
    next.title = this.snapshot().title
    try {
      await open(next, true)
      if (claim.busy) await port.cancel(await claim.ensure("cancel"), claim.sessionId)
      await this.#turn
      next.carrying = await former.transcript(budget)
      if (this.#closed) throw closedError()
    } catch (error) {
      await next.claim.stop().catch(() => {})
      next.close()
      throw error
    }
    this.#thread = next
    former.close()
    this.#changed()
    const { agentId, sessionId } = claim
    if (agentId === null || claim.readOnly) return
    const isShared = await findStored(
      port,
      (other) => other.agentId === agentId && other.sessionId !== sessionId && other.parentSessionId === null,
    )
    if (!isShared) await claim.stop()
  }

  #act<Result>(action: () => Promise<Result>): Promise<Result> {
    const act = async () => {
      if (this.#closed) throw closedError()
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
      this.#stuck &&= this.#thread.claim.busy
      void this.#line.advance()
      this.#listeners.emit()
    })
  }

  #describe(): ConversationSnapshot {
    const { claim, timeline, requests, carrying, title } = this.#thread
    const { sessionId, runState, agentId, owned, readOnly, initialized, exit, login } = claim
    const { session, turns } = timeline.view
    const subagents = Object.fromEntries(Array.from(this.#thread.subagents, ([id, child]) => [id, child.view]))
    const former = this.#snapshot?.subagents
    return {
      sessionId,
      engine: claim.launch.engine,
      title: runState?.title || title || session.title,
      session,
      turns,
      subagents: former && isShallowEqual(subagents, former) ? former : subagents,
      pending: requests.pending,
      waiting: this.#line.waiting,
      runState,
      agentId,
      owned,
      readOnly,
      initialized,
      exit,
      login,
      error: this.#error,
      hasEarlier: timeline.hasEarlier,
      carried: timeline.carried ?? carrying,
    }
  }
}

/** A wish for a login is no failure here: the conversation is needed to grant it. */
async function open(thread: Thread, take: boolean): Promise<void> {
  await thread.load()
  if (!take) return
  await thread.claim.take().catch((error) => {
    if (!isAuthRequired(error)) throw error
  })
  await thread.timeline.settled()
}

function isCommand(content: ContentBlock[], { commands }: Session): boolean {
  const name = /^\/(\S+)/.exec(textOf(content))?.[1]
  return commands.some((command) => command.name === name)
}

function closedError(): Error {
  return new Error("the conversation is closed")
}

function isShallowEqual<Value extends object>(a: Value, b: Value): boolean {
  const keys = Object.keys(a) as (keyof Value)[]
  return keys.length === Object.keys(b).length && keys.every((key) => a[key] === b[key])
}
