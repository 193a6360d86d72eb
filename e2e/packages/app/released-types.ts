// What programs that were written for the first release rely on: the SDK gives types as exact as they were then.

import type * as unstable from "@agentclientprotocol/sdk/experimental/v2/unstable"
import * as api from "@alwith/api"

declare const client: api.RuntimeClient
declare const agentPort: api.AgentPort
declare const port: api.WebSocketRuntimeClient
declare const chat: api.Conversation
declare const agents: api.Agents
declare const agent: api.Agent
declare const requests: api.AgentRequests
declare const session: api.Session
declare function debounced<Event>(handler: (event: Event) => void): (event: Event) => void

type Id = string | number

client.initialize("a").then((result): api.InitializeResponse => result)
client.agents().then((all): number[] => all.map(({ pid }) => pid))
client.agents().then((all): api.RuntimeAgentInfo[] => all)
client.onAcpAgentRequest(({ id }): Id => id)
client.onAcpAgentRequest(debounced(({ id }): Id => id))
client.onAcpAgentRequest((event: { agentId: string; id: Id }) => event)
client.attachSession("s").then((info): Id[] | undefined => info?.pendingAgentRequests.map(({ id }) => id))
// @ts-expect-error: a pid is a number
client.agents().then((all): string[] => all.map(({ pid }) => pid))
// @ts-expect-error: an id may be a number
client.onAcpAgentRequest(({ id }): string => id)
agentPort.onAcpAgentRequest(({ id }): Id => id)

// @ts-expect-error: the runtime's own clients know what a handshake gives
port.initialize("a").then((result): string => result)
port.agents().then((all): number[] => all.map(({ pid }) => pid))
port.onAcpAgentRequest(({ id }): Id => id)
port.attachSession("s").then((info): Id | undefined => info?.pendingAgentRequests[0]?.id)
agents.attach("s").then((attached): Id | undefined => attached?.info.pendingAgentRequests[0]?.id)
agent.onAgentRequest(({ id }): Id => id)
new api.AgentRequests((id): Id => id)
chat.snapshot().waiting.map(({ content }): unstable.ContentBlock[] => content)
session.configOptions satisfies unstable.SessionConfigOption[]

// An id of a named type is taken back wherever one is wanted.
client.onAcpAgentRequest((event: api.RuntimeAcpAgentRequest) => {
  const id: api.AcpRequestId = event.id
  requests.receive(event)
  requests.settled(id)
  agent.respond(id)
  client.acpRespond(event.agentId, id)
  port.acpRespond(event.agentId, id)
})
