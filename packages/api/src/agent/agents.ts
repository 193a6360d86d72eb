// Starts, takes over and replaces agents, so that one name never has two processes.

import type { ClientCapabilities, Implementation } from "../runtime/acp.js"
import { reasonOf, refusal } from "../runtime/errors.js"
import { Listeners } from "../runtime/listeners.js"
import type { RuntimeAcpAgentRequest, RuntimeLaunch, Unsubscribe } from "../runtime/types.js"
import type { AttachInfo } from "../runtime/wire.js"
import { Agent, AgentGoneError, requestOf } from "./agent.js"
import { isSameRequest } from "./identity.js"
import type { AgentPort } from "./port.js"

/** What the application says of itself in each handshake. */
export interface AgentsOptions {
  info: Implementation
  capabilities?: ClientCapabilities
}

/** An agent that was taken over. Its open requests are in `info`, and do not also reach `onAgentRequest`. */
export interface AttachedAgent {
  agent: Agent
  info: AttachInfo
}

/** The agents of one application. Calls for one id run one after another. */
export class Agents<Launch = RuntimeLaunch> {
  readonly #port: AgentPort<Launch>
  readonly #options: AgentsOptions
  /** A released agent stays here, so that it can be cut off from its id's next process. */
  readonly #agents = new Map<string, Agent>()
  /** The end of the last call for each id that has one under way. */
  readonly #lastCalls = new Map<string, Promise<unknown>>()
  readonly #exitListeners = new Listeners<[Agent]>()

  constructor(port: AgentPort<Launch>, options: AgentsOptions) {
    this.#port = port
    this.#options = options
  }

  /** The live agent of this id, if it was started or attached here and not released. */
  get(agentId: string): Agent | undefined {
    const agent = this.#agents.get(agentId)
    return agent?.state === "released" ? undefined : agent
  }

  /** Starts an agent and shakes hands. A live id is an error. If the handshake fails, the process is stopped. */
  start(agentId: string, launch: Launch, engine?: string): Promise<Agent> {
    return this.#inOrder(agentId, () => this.#start(agentId, launch, engine))
  }

  /**
   * Stops the agent of this id, if there is one, waits for its exit, and starts another.
   * Of a process that is not held here, the port's `stop` has to resolve after the exit, as the runtime's does.
   */
  replace(agentId: string, launch: Launch, engine?: string): Promise<Agent> {
    return this.#inOrder(agentId, async () => {
      await (this.get(agentId)?.stop() ?? this.#port.stop(agentId))
      return this.#start(agentId, launch, engine)
    })
  }

  /** Takes over the agent that holds a session, whose questions are then this application's; null if none does. */
  async attach(sessionId: string): Promise<AttachedAgent | null> {
    // Which agent it is comes out only with the answer, so until then all of them are overheard.
    const asked: (RuntimeAcpAgentRequest & { done: boolean })[] = []
    const settled: { agentId: string; id: unknown; position?: number }[] = []
    const exited = new Set<string>()
    const listeners = await Promise.all([
      this.#port.onAcpAgentRequest((event) =>
        asked.push({ ...event, done: this.get(event.agentId)?.isHeard ?? false }),
      ),
      this.#port.onExit(({ agentId }) => exited.add(agentId)),
      this.#port.onRequestSettled?.((event) => settled.push(event)),
    ])
    try {
      const info = await this.#port.attachSession(sessionId)
      if (!info) return null
      const { agentId } = info
      exited.clear()
      const agent = await this.#inOrder(agentId, async () => {
        if (exited.has(agentId)) return null
        return this.get(agentId) ?? this.#adopt(agentId, info.engine, exited)
      })
      if (!agent || agent.state === "gone") return null
      const overheard = asked.filter((event) => event.agentId === agentId)
      const open = [...info.pendingAgentRequests, ...overheard]
        .map(requestOf)
        .filter(
          (request) =>
            !overheard.some((event) => event.done && isSameRequest(event, request)) &&
            !settled.some(
              (event) =>
                event.agentId === agentId && event.id === request.id && (event.position ?? 1) > (request.position ?? 0),
            ),
        )
      return { agent, info: { ...info, pendingAgentRequests: agent.handOut(open) } }
    } finally {
      for (const unsubscribe of listeners) unsubscribe?.()
    }
  }

  /**
   * Gives a handle on a running agent that has no session to attach yet, and takes it over if it has lost its owner.
   * If there is no such process, it rejects with `AgentGoneError`.
   */
  adopt(agentId: string, engine: string): Promise<Agent> {
    return this.#inOrder(agentId, async () => {
      const agent = this.get(agentId) ?? (await this.#adopt(agentId, engine))
      if (!agent) throw new AgentGoneError(agentId, "it is not running")
      return agent
    })
  }

  /** Lets go of an agent and its listeners, and leaves it running. */
  release(agent: Agent): void {
    agent.release()
  }

  /** Hears of the exit of each agent that was started or attached here and not released. */
  onExit(handler: (agent: Agent) => void): Unsubscribe {
    return this.#exitListeners.add(handler)
  }

  async #start(agentId: string, launch: Launch, engine: string = Object(launch).engine ?? ""): Promise<Agent> {
    const former = this.get(agentId)
    if (former?.state === "alive") throw refusal("start", "agent_running", `agent ${agentId} is still running`)
    await former?.exited
    const agent = await this.#listenTo(agentId, engine)
    try {
      await this.#port.start(agentId, launch)
    } catch (error) {
      agent.release()
      throw error
    }
    this.#keep(agent)
    try {
      return await this.#shakeHands(agent)
    } catch (error) {
      await agent.stop().catch(() => agent.release())
      throw error
    }
  }

  async #adopt(agentId: string, engine: string, exited?: Set<string>): Promise<Agent | null> {
    const agent = await this.#listenTo(agentId, engine)
    if (exited?.has(agentId)) agent.end()
    this.#keep(agent)
    try {
      return await this.#shakeHands(agent)
    } catch (error) {
      agent.release()
      if (error instanceof AgentGoneError || reasonOf(error) === "no_agent") return null
      throw error
    }
  }

  /** The handle is made before the handshake, so that it misses neither an early request nor an early exit. */
  async #listenTo(agentId: string, engine: string): Promise<Agent> {
    const agent = new Agent(this.#port, agentId, engine, { protocolVersion: 0 })
    await agent.listen()
    return agent
  }

  #keep(agent: Agent): void {
    this.#agents.get(agent.agentId)?.end()
    this.#agents.set(agent.agentId, agent)
    agent.onGone(() => this.#agents.delete(agent.agentId))
  }

  async #shakeHands(agent: Agent): Promise<Agent> {
    const { info, capabilities } = this.#options
    const initialized = await new Promise((resolve, reject) => {
      agent.onGone(reject)
      if (agent.state !== "gone") this.#port.initialize(agent.agentId, info, capabilities).then(resolve, reject)
    })
    agent.onGone(() => this.#exitListeners.emit(agent))
    return Object.assign(agent, { initialized })
  }

  #inOrder<Result>(agentId: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.#lastCalls.get(agentId) ?? Promise.resolve()).then(work)
    const ended: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#lastCalls.get(agentId) === ended && this.#lastCalls.delete(agentId))
    this.#lastCalls.set(agentId, ended)
    return result
  }
}
