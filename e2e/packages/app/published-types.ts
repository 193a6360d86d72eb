// What applications that were written for the published interface do.

import type * as v1 from "@agentclientprotocol/sdk"
import type * as v2 from "@agentclientprotocol/sdk/experimental/v2"
import * as api from "@alwith/api"

declare function some<Value>(): Value
declare const client: api.RuntimeClient
declare const port: api.WebSocketRuntimeClient
declare const chat: api.Conversation
declare const agent: api.Agent
declare const requests: api.AgentRequests
declare const store: api.SessionStore
declare const session: api.Session

// A client that is written by hand.
export const handWritten: api.RuntimeClient = {
  ...client,
  initialize: () => some<Promise<unknown>>(),
  agents: async () => [{ ...some<api.RuntimeAgentInfo>(), pid: null }],
  async onAcpAgentRequest(handler) {
    const id = some<unknown>()
    if (id != null) handler({ ...some<api.RuntimeAcpAgentRequest>(), id })
    // @ts-expect-error: a request has an id
    handler({ ...some<api.RuntimeAcpAgentRequest>(), id: null })
    return () => {}
  },
  async attachSession() {
    const request = { id: some<NonNullable<unknown>>(), method: "m", params: {} }
    return { agentId: "a", engine: "e", provider: null, pendingAgentRequests: [request] }
  },
}
export class HandWrittenPort implements Pick<api.RuntimeClient, "agents" | "attachSession" | "onAcpAgentRequest"> {
  readonly #handlers = new Set<(event: api.RuntimeAcpAgentRequest) => void>()

  async agents(): Promise<api.RuntimeAgentInfo[]> {
    return [{ ...some<api.RuntimeAgentInfo>(), pid: null }]
  }

  async attachSession(): Promise<api.RuntimeAttachInfo | null> {
    return some<api.RuntimeAttachInfo>()
  }

  async onAcpAgentRequest(handler: (event: api.RuntimeAcpAgentRequest) => void): Promise<api.Unsubscribe> {
    this.#handlers.add(handler)
    return () => this.#handlers.delete(handler)
  }

  ask(id: unknown): void {
    if (id == null) return
    for (const handler of this.#handlers) handler({ ...some<api.RuntimeAcpAgentRequest>(), id })
  }
}
new api.Agents(some<HandWrittenPort & Omit<api.AgentPort, keyof HandWrittenPort>>(), some<api.AgentsOptions>())
// @ts-expect-error: a pid is a number or null
handWritten.agents = async () => [{ ...some<api.RuntimeAgentInfo>(), pid: "7" }]
client.markRead("s", null)
client.markRead("s", 3)
port.markRead("s", null)
new api.AgentGoneError("a", "it was closed")
agent.request("m", {}, { cancellationSignal: new AbortController().signal })

// Values that are typed by the stable entries of ACP's SDK.
const blocks = some<v1.ContentBlock[] | v2.ContentBlock[]>()
api.addPrompt(session, blocks, "local")
api.textOf(blocks)
api.assertPromptSupported(some<v1.InitializeResponse | v2.InitializeResponse>(), blocks)
api.resend(chat, "turn", { content: blocks })
api.readDiff(some<(v1.Diff | v2.Diff) & { type: "diff" }>())
store.addPrompt("s", blocks)
store.set({ ...session, configOptions: some<v2.SessionConfigOption[]>(), commands: some<v2.AvailableCommand[]>() })
agent.prompt("s", blocks)
chat.send(blocks)
chat.prompt(blocks)
chat.editTurn("turn", blocks)
port.conversationSend({ conversationId: "c", prompt: blocks })
port.conversationSend({ conversationId: "c", prompt: "text" })
for (const each of [client, port]) {
  each.prompt("a", "s", blocks)
  each.initialize("a", some<v2.Implementation>(), some<v1.ClientCapabilities | v2.ClientCapabilities>())
  each.sessionNew("a", ".", some<v1.McpServer[] | v2.McpServer[]>())
  each.sessionResume("a", "s", ".", some<v2.ReplayFrom>())
}
api.Conversation.open(port, { mcpServers: some<v2.McpServer[]>() })
new api.Agent(client, "a", "e", some<v1.InitializeResponse | v2.InitializeResponse>())
chat.answer("key", some<v1.RequestPermissionResponse | v2.RequestPermissionResponse>())
requests.answer("key", some<v1.CreateElicitationResponse | v2.CreateElicitationResponse>())
requests.answerPermission("tool", some<v1.RequestPermissionOutcome | v2.RequestPermissionOutcome>())
const options = some<v1.SessionConfigOption[] | v2.SessionConfigOption[] | api.Session["configOptions"]>()
api.configOptionRequest("s", options, "model", "large") satisfies v2.SetSessionConfigOptionRequest
// @ts-expect-error: ACP's text block has `text`
api.addPrompt(session, [{ type: "text" }], "local")
