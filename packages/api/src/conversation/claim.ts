// Which agent holds a session and whether it is ours; starts one or takes one over when asked.

import { AgentGoneError } from "../agent/agent.js"
import type { ClientCapabilities, InitializeResponse } from "../runtime/acp.js"
import { isAuthRequired, reasonOf, refusal } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type {
  RuntimeExitPayload,
  RuntimeLaunch,
  RuntimePendingAgentRequest,
  RuntimeSessionResult,
  SessionRunState,
} from "../runtime/types.js"
import type { ConversationOptions, ConversationSnapshot } from "./types.js"

/** The optional updates that the fold understands. v2 sends them unasked. */
const FOLDED = {
  plan: {},
  subagents: {},
  session: { compaction: {}, configOptions: { boolean: {} } },
} satisfies ClientCapabilities

/** What a claim needs of its thread. */
export interface ClaimHost {
  port: FrameRuntimeClient
  options: ConversationOptions
  changed(): void
  /** The agent made a session. */
  created(): Promise<void>
  /** Runs `resume`, which has a new agent open the session, and gives that agent the settings of the former one. */
  resuming(resume: () => Promise<void>): Promise<void>
  /** These are all the requests that the agent was waiting on when it became ours. */
  attached(requests: RuntimePendingAgentRequest[]): Promise<void>
  /** The session has no live agent any more. */
  lost(): void
  isDraft(): boolean
  /** Whether the runtime has history of the session. */
  isStored(): boolean
}

export class Claim {
  agentId: string | null = null
  owned = false
  /** True until the first `take`. */
  watching = true
  /** True while an attach is under way; whatever is sent then reaches the runtime after it. */
  attaching = false
  runState: SessionRunState | null = null
  initialized: InitializeResponse | null = null
  exit: RuntimeExitPayload | null = null
  login: ConversationSnapshot["login"] = null
  /** The session that this one goes on from, after a switch of engine. */
  continues: string | null = null

  readonly #host: ClaimHost
  /** Whether we started the agent and it has yet to open the session. */
  #opening = false
  #exits = 0
  #lastStep: Promise<unknown> = Promise.resolve()

  constructor(
    host: ClaimHost,
    public sessionId: string,
    readonly launch: RuntimeLaunch & { cwd: string },
  ) {
    this.#host = host
  }

  get readOnly(): boolean {
    // The run state names a new owner before our attach is answered, and that owner is us.
    const isOurs = this.owned || this.attaching
    return this.watching || (!isOurs && this.agentId !== null && Boolean(this.runState?.owner))
  }

  /** Whether a turn is under way, whoever began it. */
  get busy(): boolean {
    const { state, interruption } = this.runState ?? {}
    return this.agentId !== null && (state === "running" || (state === "requires_action" && !interruption))
  }

  /** Throws unless this conversation may act without taking the agent from anybody. */
  check(method: string): void {
    if (!this.readOnly) return
    const why = this.watching ? "is only being watched" : "was taken over by another connection"
    throw refusal(method, "not_owner", `session ${this.sessionId} ${why}; call takeOver() first`)
  }

  /** Gives an agent of ours that holds the session: the present one, an orphan, or a new one. */
  ensure(method: string): Promise<string> {
    return this.#step(() => {
      this.check(method)
      return this.#connect()
    })
  }

  /** As `ensure`, from whoever owns it. */
  take(): Promise<string> {
    return this.#step(() => {
      this.watching = false
      if (!this.#opening) this.owned = false
      return this.#connect()
    })
  }

  /** Logs in, and opens the session if that was waiting for it. */
  logIn(methodId: string, meta?: Record<string, unknown>): Promise<string> {
    return this.#step(async () => {
      this.check("login")
      const agentId = (this.owned && this.agentId) || (await this.#attach()) || (await this.#start())
      await this.#host.port.login(agentId, methodId, meta)
      this.login = null
      return this.#connect()
    })
  }

  stop(): Promise<void> {
    return this.#step(async () => {
      if (this.agentId !== null) await this.#host.port.stop(this.agentId)
    })
  }

  /** Stops an agent that has no session, since nobody could ever find it again. */
  abandon(): Promise<void> {
    return this.#step(() => this.#stopIfOpening())
  }

  /** Asks the runtime who holds the session. */
  refresh(): Promise<void> {
    return this.#step(async () => {
      if (this.#opening || !this.sessionId) return
      let agentId: string | null
      let exits: number
      do {
        exits = this.#exits
        agentId = await this.#host.port.agentForSession(this.sessionId)
      } while (exits !== this.#exits)
      if (agentId !== this.agentId) this.#setAgent(agentId)
      // A connection is not told its own owner id, but only the owner is given the cached handshake.
      if (agentId !== null && !this.watching) await this.#shakeHands(agentId).catch(() => this.#own(agentId, false))
    })
  }

  /** A frame of the session came from this agent. */
  heardFrom(agentId: string): void {
    if (this.agentId === null) this.#setAgent(agentId)
  }

  hearExit(exit: RuntimeExitPayload): void {
    this.#exits++
    if (exit.agentId !== this.agentId) return
    this.#setAgent(null)
    this.exit = exit
  }

  hearRunStates(states: SessionRunState[]): void {
    const former = this.runState
    const state = states.find(({ sessionId }) => sessionId === this.sessionId) ?? null
    if (JSON.stringify(state) === JSON.stringify(former)) return
    this.runState = state
    if (state?.owner !== former?.owner) this.refresh().catch(() => {})
    this.#host.changed()
  }

  /** Notes the agent's wish for a login, if that is what `error` is. */
  hearFailure(error: unknown): void {
    if (!isAuthRequired(error)) return
    const methods = (this.initialized?.authMethods ?? []).map((method) => {
      const { methodId, id, name, description = null } = Object(method)
      return { id: methodId ?? id, name, description }
    })
    this.login = { message: (error as Error).message, methods }
  }

  #step<Result>(work: () => Promise<Result>): Promise<Result> {
    const step = this.#lastStep.then(work).finally(this.#host.changed)
    this.#lastStep = step.catch(() => {})
    return step
  }

  #setAgent(agentId: string | null): void {
    const former = this.agentId
    this.agentId = agentId
    this.owned = this.#opening = false
    if (agentId !== null) this.exit = null
    if (former !== null) this.#host.lost()
    this.#host.changed()
  }

  #own(agentId: string, owned: boolean): void {
    if (agentId === this.agentId) this.owned = owned
  }

  async #connect(): Promise<string> {
    const agentId = (this.owned && this.agentId) || (await this.#attach()) || (await this.#start())
    if (!this.#opening) return agentId
    try {
      await this.#open(agentId)
      return agentId
    } catch (error) {
      this.hearFailure(error)
      if (isAuthRequired(error)) throw error
      const winner = reasonOf(error) === "session_claimed" && (await this.#joinRival(agentId))
      if (winner) return winner
      await this.#stopIfOpening()
      throw this.#explain(error, agentId)
    }
  }

  /**
   * Another window restarted the session at the same moment. Its agent is attached before ours is stopped,
   * since a moment without any would show its turn as interrupted.
   */
  async #joinRival(ours: string): Promise<string | null> {
    try {
      return await this.#attach()
    } finally {
      await this.#host.port.stop(ours).catch(() => {})
    }
  }

  async #attach(): Promise<string | null> {
    if (!this.sessionId) return null
    this.attaching = true
    try {
      const info = await this.#host.port.attachSession(this.sessionId)
      if (!info) return null
      if (info.agentId !== this.agentId) this.#setAgent(info.agentId)
      await this.#shakeHands(info.agentId)
      await this.#host.attached(info.pendingAgentRequests)
      return this.agentId
    } catch (error) {
      if (reasonOf(error) !== "no_agent") throw error
      return null
    } finally {
      this.attaching = false
    }
  }

  async #start(): Promise<string> {
    const agentId = `${this.launch.engine}-${Math.random().toString(36).slice(2, 12)}`
    this.#setAgent(agentId)
    this.#opening = this.owned = true
    try {
      await this.#host.port.start(agentId, this.launch)
      await this.#shakeHands(agentId)
      return agentId
    } catch (error) {
      await this.#stopIfOpening()
      throw this.#explain(error, agentId)
    }
  }

  /** Of an agent that exited just before a request, the runtime says only that there is none. */
  #explain(error: unknown, agentId: string): unknown {
    const { exit } = this
    return reasonOf(error) === "no_agent" && exit?.agentId === agentId ? new AgentGoneError(agentId, exit) : error
  }

  async #shakeHands(agentId: string): Promise<void> {
    const { info, capabilities } = this.#host.options
    const offered = { ...FOLDED, ...capabilities, session: { ...FOLDED.session, ...capabilities?.session } }
    const initialized = await this.#host.port.initialize(agentId, info, offered as ClientCapabilities)
    if (!this.owned || this.#opening) this.initialized = initialized
    this.#own(agentId, true)
  }

  async #open(agentId: string): Promise<void> {
    const { port, options } = this.#host
    const { cwd } = this.launch
    const { continues } = this
    const meta = continues ? { ...options.meta, alwith: { ...Object(options.meta?.alwith), continues } } : options.meta
    const create = () => port.sessionNew(agentId, cwd, options.mcpServers, meta)
    let created: RuntimeSessionResult | null = null
    if (!this.sessionId) created = await create()
    else {
      try {
        await this.#host.resuming(() => this.#resume(agentId))
      } catch (error) {
        // Most agents store a session only from its first prompt on.
        const isUnknown = !isAuthRequired(error) && (reasonOf(error) ?? "unsupported") === "unsupported"
        if (!isUnknown || !this.#host.isDraft()) throw error
        created = await create()
      }
    }
    this.#opening = false
    this.login = null
    if (!created) return
    this.sessionId = created.sessionId
    await this.#host.created()
  }

  /** The runtime's history is richer than a replay, so the agent is asked for one only when there is none. */
  async #resume(agentId: string): Promise<void> {
    const { port, options } = this.#host
    const session = [agentId, this.sessionId, this.launch.cwd] as const
    if (!this.#host.isStored()) {
      try {
        return void (await port.sessionLoad(...session, options.mcpServers, options.meta))
      } catch (error) {
        if (reasonOf(error) !== "unsupported") throw error
      }
    }
    await port.sessionResume(...session, undefined, options.meta, options.mcpServers)
  }

  async #stopIfOpening(): Promise<void> {
    if (!this.#opening || this.agentId === null) return
    await this.#host.port.stop(this.agentId).catch(() => {})
    this.#setAgent(null)
  }
}
