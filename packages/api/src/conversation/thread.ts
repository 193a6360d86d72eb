// One session of a conversation: routes the runtime's events to its claim, its timelines and its questions.

import { AgentRequests, isQuestion } from "../agent/requests.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimeLaunch, RuntimePendingAgentRequest, Unsubscribe } from "../runtime/types.js"
import { createSession, policyFor } from "../session/index.js"
import { Claim } from "./claim.js"
import { type LiveFrame, Timeline, type TimelineHost } from "./timeline.js"
import { transcribe } from "./transcript.js"
import type { ConversationOptions } from "./types.js"

/** How many turns a session opens with, and `loadEarlier` adds. */
export const TURNS = 50
const SETTLED_KEPT = 1024

/** What a thread needs of its conversation. */
export interface ThreadHost {
  port: FrameRuntimeClient
  options: ConversationOptions
  changed(): void
  failed(error: unknown): void
}

type Numbered = { agentId: string; sessionId?: string; epoch?: number; sequence?: number }

export class Thread {
  readonly claim: Claim
  readonly requests: AgentRequests
  readonly subagents = new Map<string, Timeline>()
  timeline: Timeline
  /** A transcript for the agent. It has gone there once the timeline shows it as `carried`. */
  carrying: string | null = null
  /** Whether the turn that brought it broke, so that the agent may have forgotten it. */
  dropped = false
  /** The last title that the runtime had for the session. */
  title: string | null = null

  readonly #host: ThreadHost
  readonly #timelineHost: TimelineHost
  readonly #listeners: Unsubscribe[]
  /** The latest settlements, since a read of history or an attach may still list their requests as open. */
  readonly #settled: { agentId: string; id: unknown; position?: number }[] = []

  constructor(host: ThreadHost, sessionId: string, launch: RuntimeLaunch & { cwd: string }) {
    const { port, options, changed } = host
    this.#host = host
    this.#timelineHost = {
      ...host,
      policy: { ...policyFor(launch.engine), ...options.policy },
      isLive: () => this.claim.agentId !== null,
      asked: (request) => this.#ask(request),
      subagent: (childId, state) => this.#hearOfSubagent(childId, state),
    }
    this.timeline = new Timeline(this.#timelineHost, createSession(sessionId, launch.cwd))
    this.requests = new AgentRequests((...answer) => port.acpRespond(this.claim.agentId ?? "", ...answer), options)
    this.requests.keyOf = (request) => this.#keyOf(request)
    this.claim = new Claim(
      {
        ...host,
        created: () => this.#begin(),
        resuming: (resume) => this.#keepOptions(resume),
        attached: async (requests) => {
          await this.timeline.settled()
          for (const request of requests) this.#ask(request)
        },
        lost: () => {
          this.requests.release()
          for (const timeline of this.#timelines()) timeline.conclude()
        },
        isDraft: () => this.timeline.view.turns.length === 0,
        isStored: () => this.timeline.isStored,
      },
      sessionId,
      launch,
    )
    this.#listeners = [this.requests.onChange(changed), ...this.#listen(port)]
  }

  /** Reads the session as the runtime has it now. */
  async load(): Promise<void> {
    await this.claim.refresh()
    await this.#read()
  }

  /** The conversation so far as text, cut to its last `budget` characters. */
  async transcript(budget: number): Promise<string | null> {
    const { timeline } = this
    const text = (limit: number) => transcribe(timeline.carried ?? this.carrying, timeline.view.turns, limit)
    while (timeline.hasEarlier && (text(Number.POSITIVE_INFINITY)?.length ?? 0) < budget) {
      await timeline.loadEarlier(timeline.view.turns.length + 1)
    }
    return text(budget)
  }

  close(): void {
    for (const unsubscribe of this.#listeners) unsubscribe()
    for (const timeline of this.#timelines()) timeline.close()
    void this.claim.abandon()
  }

  #listen(port: FrameRuntimeClient): Unsubscribe[] {
    const { claim } = this
    return [
      port.listen("acpNotification", (event) => {
        this.#route(event, { update: Object(event.params).update })
        if (event.agentId === claim.agentId && claim.owned && event.method === "elicitation/complete") {
          this.requests.onNotification(event.method, event.params)
        }
      }),
      port.listen("outbound", (event) => this.#route(event, { isPrompt: true })),
      port.listen("acpAgentRequest", (event) => {
        this.#route(event, {})
        if (event.agentId === claim.agentId) this.#ask(event)
      }),
      port.listen("requestSettled", (event) => {
        if (this.#settled.push(event) > SETTLED_KEPT) this.#settled.shift()
        if (event.agentId === claim.agentId) this.requests.settled(event.id)
      }),
      port.listen("epochChanged", ({ sessionId, epoch }) =>
        this.#timelineOf(sessionId)?.changeEpoch(epoch, this.#turns),
      ),
      port.listen("exit", (exit) => claim.hearExit(exit)),
      port.listen("runStates", ({ sessions }) => {
        claim.hearRunStates(sessions)
        this.title = claim.runState?.title || this.title
      }),
      port.listen("lagged", () => void this.#recover().catch(this.#host.failed)),
    ]
  }

  get #turns(): number {
    return Math.max(this.#host.options.turns ?? TURNS, this.timeline.view.turns.length, 1)
  }

  #timelines(): Timeline[] {
    return [this.timeline, ...this.subagents.values()]
  }

  #timelineOf(sessionId: string): Timeline | undefined {
    return sessionId === this.claim.sessionId ? this.timeline : this.subagents.get(sessionId)
  }

  #route({ agentId, sessionId, epoch = 0, sequence }: Numbered, frame: Partial<LiveFrame>): void {
    const timeline = sessionId === undefined ? undefined : this.#timelineOf(sessionId)
    if (!timeline || sequence === undefined) return
    this.claim.heardFrom(agentId)
    timeline.accept({ epoch, sequence, ...frame })
  }

  /** A question's place in a journal is the same for every window, and is never another question's. */
  #keyOf({ id, position }: RuntimePendingAgentRequest): string | null {
    const { journalId } = this.#host.port
    if (journalId === null || position == null) return null
    return [journalId, position, this.claim.agentId, typeof id, id].join(":")
  }

  #ask(request: RuntimePendingAgentRequest): void {
    const { agentId, owned, attaching } = this.claim
    const { sessionId } = Object(request.params)
    const isOurs = sessionId == null || !this.claim.sessionId || this.#timelineOf(sessionId) !== undefined
    const isSettled = this.#settled.some(
      ({ position = 0, ...settled }) =>
        settled.agentId === agentId && settled.id === request.id && position > (request.position ?? position),
    )
    if (agentId === null || !isOurs || isSettled) return
    if (owned || attaching || isQuestion(request.method)) this.requests.receive(request)
  }

  #hearOfSubagent(sessionId: string, state: object | undefined): void {
    if (sessionId === this.claim.sessionId) return
    let child = this.subagents.get(sessionId)
    if (!child) {
      child = new Timeline(this.#timelineHost, { ...createSession(sessionId, this.claim.launch.cwd), readOnly: true })
      this.subagents.set(sessionId, child)
      child.load(TURNS).catch(this.#host.failed)
    }
    if (state) child.report(state)
  }

  /** The agent made a session, and may have sent its first updates before saying so. */
  async #begin(): Promise<void> {
    const { title, claim } = this
    this.timeline.close()
    this.timeline = new Timeline(this.#timelineHost, createSession(this.claim.sessionId, this.claim.launch.cwd))
    // An agent would otherwise name the session after the transcript.
    if (title) await this.#host.port.setSessionTitle(claim.sessionId, title, claim.continues !== null)
    await this.#read()
  }

  /** Agents forget their mode and model with their process, while the user still sees them as chosen. */
  async #keepOptions(resume: () => Promise<void>): Promise<void> {
    const values = () =>
      new Map(this.timeline.view.session.configOptions.map((it) => [it.configId, Object(it).currentValue]))
    await this.timeline.settled()
    const chosen = values()
    await resume()
    for (const [id, value] of chosen) {
      await this.timeline.settled()
      const { agentId, sessionId } = this.claim
      if (agentId === null || (values().get(id) ?? value) === value) continue
      await this.#host.port.setConfigOption(agentId, sessionId, id, value).catch(this.#host.failed)
    }
  }

  async #read(): Promise<void> {
    if (!this.claim.sessionId) return
    let overtaken = false
    const unsubscribe = this.#host.port.listen("runStates", () => {
      overtaken = true
    })
    const states = this.#host.port.runStates().then((all) => overtaken || this.claim.hearRunStates(all))
    await Promise.all([states.finally(unsubscribe), ...this.#timelines().map((timeline) => timeline.load(this.#turns))])
    // Reading a session finds its subagents, and reading those finds theirs.
    for (const child of this.subagents.values()) await child.settled()
  }

  /** Events were lost, so any question may have been settled or asked meanwhile. */
  async #recover(): Promise<void> {
    const wasOwned = this.claim.owned
    this.requests.release()
    await this.load()
    if (wasOwned && this.claim.agentId !== null && !this.claim.readOnly) await this.claim.take()
  }
}
