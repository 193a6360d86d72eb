// What a `Conversation` takes and what it shows.

import type { AgentRequestsOptions, PendingRequest } from "../agent/requests.js"
import type { ClientCapabilities, ContentBlock, Implementation, InitializeResponse, McpServer } from "../runtime/acp.js"
import type { RuntimeExitPayload, RuntimeLaunch, RuntimeMeta, SessionRunState } from "../runtime/types.js"
import type { FoldPolicy, Session, Turn } from "../session/index.js"

/** How to open a conversation. Every field is optional. */
export interface ConversationOptions extends AgentRequestsOptions {
  /** How to restart the agent if its process is gone; by default, the session's stored engine and directory. */
  launch?: RuntimeLaunch
  /** MCP servers for the agent to connect to. The runtime does not store them, so give them to `attach` again. */
  mcpServers?: McpServer[]
  /** The `_meta` of the request that opens the session. */
  meta?: RuntimeMeta
  /** The application's name and version, for the handshake. */
  info?: Implementation
  /**
   * What the application offers besides all that the fold understands.
   * One that draws questionnaires says `{elicitation: {form: {}, url: {}}}`.
   */
  capabilities?: ClientCapabilities
  /** Laid over the engine's ready policy. */
  policy?: FoldPolicy
  /** How many of its last turns a session opens with: 50 by default, `Infinity` for all. */
  turns?: number
}

/** A session as a UI draws it. */
export interface SessionView {
  session: Session
  turns: Turn[]
}

/** A prompt that has not been sent, because a turn is running or the agent is starting. */
export interface WaitingPrompt {
  /** What `withdraw` takes. */
  id: string
  content: ContentBlock[]
}

/** A way to log in to an agent. */
export interface LoginMethod {
  /** What `login` takes. */
  id: string
  name: string
  description: string | null
}

/** Everything there is to draw. It is immutable, and its parts keep their identity until they change. */
export interface ConversationSnapshot extends SessionView {
  /** `""` until the agent has made a session, which may take a login first. `switchEngine` changes it. */
  sessionId: string
  engine: string
  title: string | null
  /** The sessions of subagents, at any depth, by the `sessionId` of their items. */
  subagents: Readonly<Record<string, SessionView>>
  /** The questions that wait for the user. A watcher sees them too, and cannot answer. */
  pending: PendingRequest[]
  /** Prompts that wait in line, oldest first. */
  waiting: WaitingPrompt[]
  /** Null when the session has no live agent and wants no attention. */
  runState: SessionRunState | null
  /** The live agent, or null. Without one, the next prompt starts another. */
  agentId: string | null
  /** Whether this conversation owns the live agent. */
  owned: boolean
  /** Whether `takeOver` must come before acting: it only watches, or another connection owns the agent. */
  readOnly: boolean
  /** The handshake result, once this conversation has owned the agent. */
  initialized: InitializeResponse | null
  /** How the last agent ended, until another runs. */
  exit: RuntimeExitPayload | null
  /** Set while the agent asks for a login. */
  login: { message: string; methods: LoginMethod[] } | null
  /** Why the last call failed, until the next one. A turn that broke is in `session.error`. */
  error: Error | null
  /** Whether `loadEarlier` would add turns. */
  hasEarlier: boolean
  /** The transcript that `switchEngine` carried into this session. It is not part of `turns`. */
  carried: string | null
}
