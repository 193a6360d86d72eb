// `@alwith/api/agent`: handles on agent processes, and the ledger of their questions.

export { Agent, AgentGoneError, type AgentRequestOptions } from "./agent.js"
export { Agents, type AgentsOptions, type AttachedAgent } from "./agents.js"
export { optionOfKind } from "./options.js"
export type { AgentPort } from "./port.js"
export {
  AgentRequests,
  type AgentRequestsOptions,
  type PendingElicitation,
  type PendingPermission,
  type PendingRequest,
  type PendingResponse,
  type Respond,
} from "./requests.js"
