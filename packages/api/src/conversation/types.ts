// What a `Conversation` takes and what it shows.

import type { AgentRequestsOptions, PendingRequest } from "../agent/requests.js"
import type { ClientCapabilities, ContentBlock, Implementation, InitializeResponse, McpServer } from "../runtime/acp.js"
import type {
  ConversationState,
  FileChange,
  Gateway,
  LoginKind,
  RewindInfo,
  Rule,
  RuntimeExitPayload,
  RuntimeLaunch,
  RuntimeMeta,
  RuntimeResponseError,
  SessionRunState,
  TurnAnswer,
  TurnInfo,
  TurnState,
  WaitsFor,
  Worktree,
} from "../runtime/types.js"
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
  /** Laid over the engine's ready policy. With one of your own, history is read as full frames. */
  policy?: FoldPolicy
  /** How many of its last turns a session opens with: 50 by default, `Infinity` for all. */
  turns?: number
}

/** What `Conversation.open` takes. With none of the first three fields, it makes a new conversation. */
export interface OpenConversationOptions extends ConversationOptions {
  /** Finds the conversation with this id. */
  conversationId?: string
  /** Finds the conversation with this key of the application's, or makes it. */
  key?: string
  /** Finds the conversation that this session belongs to. */
  sessionId?: string
  /** How to start its agent. A new conversation needs it; one that has switched to another engine passes it over. */
  launch?: RuntimeLaunch
  /** Labels to set. Null removes one. */
  labels?: Record<string, string | null>
  /** Values for the agent's options, such as its model and mode, by `configId`. Null forgets one. */
  options?: Record<string, string | boolean | null>
  /** Rules that answer its permission requests, in place of those that it has. The first that matches decides. */
  rules?: Rule[]
  /**
   * How long its agent may be without work before it is stopped; the next prompt starts another. A new conversation has
   * 15 minutes. `Infinity` means `"never"`.
   */
  sleepAfterMs?: number | "never"
  /** Whether its folder is recorded before and after each turn, for `changes` and `rewind`. A new conversation has true. */
  checkpoints?: boolean
  /**
   * Gives a new conversation its own checkout and branch of the repository that `launch.cwd` lies in. The branch begins
   * at `base`, which is `HEAD` by default.
   */
  worktree?: boolean | { base?: string }
  /** ACP's `additionalDirectories`. */
  additionalDirectories?: string[]
  /** 1 holds its agents to ACP v1. */
  acpVersion?: number
  /**
   * A stored image or output of more bytes than this comes as a link for `fetchContent`. `Infinity` keeps everything
   * inline. The default is 256 KiB, or `Infinity` with a `policy` of your own.
   */
  maxInline?: number
}

/** How to send a turn. */
export interface SendOptions {
  /** The turn's id. Sending the same content under it again gives the same turn, and sends nothing. */
  id?: string
  /** How long the turn may take, from when it is first in the queue. */
  timeoutMs?: number
  /** Becomes the prompt's `_meta`. */
  meta?: RuntimeMeta
}

/** How a turn ended, with all that the agent said in it. */
export type TurnResult = TurnInfo & { text: string }

/** A turn that the runtime keeps. */
export interface TurnHandle {
  readonly turnId: string
  /** The same as `turnId`. */
  readonly id: string
  /** Resolves when the turn has ended, also if it failed. It rejects only if the turn cannot be read. */
  readonly result: Promise<TurnResult>
}

/** A question of a conversation. Its `key` is its `questionId`. A field is null where the agent does not say. */
export type ConversationQuestion = PendingRequest & {
  questionId: string
  /** The title of the tool, or the message of a questionnaire. */
  title: string | null
  /** The kind of the tool, such as `edit` or `execute`. */
  toolKind: string | null
  /** The command that the tool would run, as a shell would read it. */
  command: string | null
  /** The absolute paths that the tool would touch. */
  paths: string[] | null
}

/** How far `rewind` goes. */
export interface RewindOptions {
  /** Whether to restore the files that the turns changed; true by default. */
  files?: boolean
  /** Whether the agent is to forget the turns; true by default. */
  messages?: boolean
  /** Whether to restore files that something else has changed too. Undoing the rewind brings those changes back. */
  force?: boolean
}

/** A file that `findFiles` has found. It is an ACP content block, and can go into a prompt as it is. */
export type FileLink = {
  type: "resource_link"
  /** Its path from the conversation's folder. */
  name: string
  uri: string
}

/**
 * A turn as a UI draws it, with what the runtime knows of it. The further fields are there after `Conversation.open`,
 * on every turn but those that no prompt of the runtime's began: imported history, or work that an agent took up itself.
 */
export interface ConversationTurn extends Turn {
  /** What `rewind`, `changes`, `diff` and `turn` take, and a search gives. */
  turnId?: string
  state?: TurnState
  /** The questions that were answered while it ran, and by whom. `choiceName` is the agent's name for a chosen option. */
  answers?: readonly (TurnAnswer & { choiceName?: string | null })[]
  /** The first 100 files that it changed; null until it has ended, and if it has no checkpoints. */
  files?: readonly FileChange[] | null
  /** How many more it changed. `changes` lists them all. */
  moreFiles?: number
  /** Why it has no checkpoints, or what `files` leaves out or cannot tell, for people. */
  filesNote?: string | null
  /** Whether a rewind has taken back its changes to the files. */
  filesUndone?: boolean
  /** Whether a rewind has made the agent forget it. */
  messagesUndone?: boolean
}

/** A session as a UI draws it. */
export interface SessionView {
  session: Session
  turns: Turn[]
}

/** A prompt whose turn failed before it reached the agent, as when the agent could not start. */
export interface UndeliveredPrompt extends WaitingPrompt {
  error: RuntimeResponseError
}

/** A prompt that has not been sent, because a turn is running or the agent is starting. */
export interface WaitingPrompt {
  /** What `withdraw` takes. Of a prompt that was given to `send`, it is the turn's id. */
  id: string
  content: ContentBlock[]
}

/** The prompts that `cancel` or `stop` gave back, in their order. The promise of them is also a `Promise<void>`. */
// biome-ignore lint/suspicious/noConfusingVoidType: programs pass these methods where nothing is to be returned
export type WithdrawnPrompts = WaitingPrompt[] & void

/** A way to log in to an agent. */
export interface LoginMethod {
  /** What `login` takes. */
  id: string
  name: string
  description: string | null
  /** What it needs. One that needs a terminal is for `EngineLogin`. */
  kind: LoginKind
}

/** A way to log in, with the input that its `kind` needs. */
export interface LoginInput {
  methodId: string
  key?: string
  gateway?: Gateway
  meta?: RuntimeMeta
}

/** Everything there is to draw. It is immutable, and its parts keep their identity until they change. */
export interface ConversationSnapshot extends SessionView {
  conversationId: string
  /** The application's own name for it. */
  key: string | null
  state: ConversationState
  /** What keeps it from going on. */
  waitsFor: WaitsFor | null
  labels: Readonly<Record<string, string>>
  /** The values that every agent of it is given for its options, by `configId`. */
  options: Readonly<Record<string, string | boolean>>
  /** The rules that answer its permission requests. */
  rules: readonly Rule[]
  /** How long its agent may be without work before it is stopped. */
  sleepAfterMs: number | "never"
  /** The folder that its agent works in. */
  cwd: string
  /** Whether that folder is recorded before and after each turn. */
  checkpoints: boolean
  /** Its own checkout, if it has one. */
  worktree: Worktree | null
  /** The rewind that `undoRewind` would undo. */
  rewind: RewindInfo | null
  /** The turn that is running. */
  turnId: string | null
  /** Whether a turn has ended since `markRead`. */
  unread: boolean
  /** Whether its last turn failed or timed out. */
  failed: boolean
  /** Why its last turn or start failed, or why an option cannot be set. */
  failure: RuntimeResponseError | null
  /** The processes that a cancelled turn has left running. `stop` ends them with the agent. */
  leftRunning?: readonly { pid: number; program: string }[]
  /** Whether the runtime no longer has it. What was shown stays. */
  deleted: boolean
  /** The sessions that are shown, oldest first. `turns` joins their turns, and `session` is the last. */
  sessions: { session: Session; turns: ConversationTurn[]; engine: string }[]
  turns: ConversationTurn[]
  /** The prompts that were taken back from the runtime's queue since the last turn began, in their order. */
  withdrawn: WaitingPrompt[]
  /** After `open`, the latest prompts that failed before they reached the agent, oldest first. `turns` lacks them. */
  undelivered?: readonly UndeliveredPrompt[]
  /** `""` until the agent has made a session, which may take a login first. `switchEngine` and `rewind` change it. */
  sessionId: string
  engine: string
  title: string | null
  /** The sessions of subagents, at any depth, by the `sessionId` of their items. */
  subagents: Readonly<Record<string, SessionView>>
  /** The questions that wait for the user. A watcher sees them too, and cannot answer. */
  pending: ConversationQuestion[]
  /** Prompts that wait in the queue, oldest first. */
  waiting: WaitingPrompt[]
  /** Null when the session has no live agent and wants no attention, and always after `Conversation.open`. */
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
  /** Whether retention has removed the first turns, so that no `loadEarlier` reaches them. */
  earlierRemoved: boolean
  /**
   * The transcript that `switchEngine` carried into this session. It is not part of `turns`.
   * After `Conversation.open` it is null unless it comes from another engine, as it does not after a rewind.
   */
  carried: string | null
}
