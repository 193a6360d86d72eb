// An `AgentPort` as an application would write it for its tests: only the required members, and no optional field.

import type {
  AgentPort,
  RuntimeAcpAgentRequest,
  RuntimeAcpNotification,
  RuntimeExitPayload,
  RuntimePendingAgentRequest,
} from "../../src/index.js"

/** Lets every settled promise run its callbacks. */
export const tick = () => new Promise((resolve) => setTimeout(resolve))

function channel<Event>() {
  const handlers = new Set<(event: Event) => void>()
  return {
    handlers,
    async on(handler: (event: Event) => void) {
      handlers.add(handler)
      return () => void handlers.delete(handler)
    },
    emit(event: Event) {
      for (const handler of [...handlers]) handler(event)
    },
  }
}

/** `exitComes` says whether a stopped process exits before or after `stop` resolves. */
export function handWritten(exitComes: "before" | "after" = "before") {
  const notifications = channel<RuntimeAcpNotification>()
  const requests = channel<RuntimeAcpAgentRequest>()
  const exits = channel<RuntimeExitPayload>()
  const world = {
    alive: new Set<string>(),
    /** What reached the processes, in order. */
    log: [] as string[],
    responses: [] as unknown[][],
    pending: [] as RuntimePendingAgentRequest[],
    /** Each runs in the middle of the call that it is named for. */
    onAttach() {},
    onInitialize(): unknown {
      return undefined
    },
    onRequest: (_method: string): unknown => new Promise(() => {}),
    notify: notifications.emit,
    ask: requests.emit,
    listeners: () => notifications.handlers.size + requests.handlers.size + exits.handlers.size,
    exit(agentId: string) {
      world.alive.delete(agentId)
      world.log.push(`exit ${agentId}`)
      exits.emit({ agentId })
    },
  }
  const port: AgentPort<{ engine: string }> = {
    async start(agentId, { engine }) {
      if (world.alive.has(agentId)) throw new Error(`a second process for ${agentId}`)
      if (engine === "missing") throw new Error("no such engine")
      world.alive.add(agentId)
      world.log.push(`start ${agentId} ${engine}`)
    },
    async stop(agentId) {
      if (!world.alive.has(agentId)) return
      world.log.push(`stop ${agentId}`)
      if (exitComes === "before") world.exit(agentId)
      else setTimeout(() => world.exit(agentId))
    },
    /** The session `s` is held by the agent `a`. */
    async attachSession(sessionId) {
      world.log.push(`attach ${sessionId}`)
      if (sessionId !== "s" || !world.alive.has("a")) return null
      world.onAttach()
      return { agentId: "a", engine: "held", provider: null, pendingAgentRequests: [...world.pending] }
    },
    async initialize() {
      await world.onInitialize()
      return { protocolVersion: 2 }
    },
    async acpRequest<Result>(agentId: string, method: string) {
      world.log.push(`${method} ${agentId}`)
      return world.onRequest(method) as Result
    },
    async acpNotify(agentId, method) {
      world.log.push(`${method} ${agentId}`)
    },
    async acpRespond(...response) {
      world.responses.push(response)
    },
    onAcpNotification: notifications.on,
    onAcpAgentRequest: requests.on,
    onExit: exits.on,
  }
  return { port, world }
}
