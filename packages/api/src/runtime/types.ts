// The payloads of the runtime's methods and events, under the names that applications use.

import type * as wire from "./wire.js"

/** The fields of one type of event. */
export type RuntimeEventFields<Type extends wire.RuntimeEvent["type"]> = Omit<
  Extract<wire.RuntimeEvent, { type: Type }>,
  "type"
>

/** Removes a listener. */
export type Unsubscribe = () => void
/** The id of an ACP request. `0` and `"0"` are different ids. */
export type AcpRequestId = string | number
/** What becomes ACP's `_meta`. */
export type RuntimeMeta = Record<string, unknown>

/** The agent sent a notification. */
export type RuntimeAcpNotification = RuntimeEventFields<"acpNotification">
/** The agent asks something. */
export type RuntimeAcpAgentRequest = RuntimeEventFields<"acpAgentRequest">
/** The agent's frames, as text. */
export type RuntimeInboundPayload = RuntimeEventFields<"inbound">
/** A frame went to the agent. */
export type RuntimeOutboundPayload = RuntimeEventFields<"outbound">
/** A line of the agent's stderr. */
export type RuntimeStderrPayload = RuntimeEventFields<"stderr">
/** The agent's process tree is gone. `stopped` is true if a client ended it with `stop`. */
export type RuntimeExitPayload = RuntimeEventFields<"exit"> & { stopped?: boolean }

/** ACP's answer to a request that opens a session. */
export type RuntimeSessionResult = wire.SessionResult & Record<string, unknown>

/** Frames of a session, `from` and `to` included, that this client missed and could not fetch. */
export interface RuntimeGap {
  sessionId: string
  from: number
  to: number
}

export type RuntimeAccess = wire.AccessInfo

/** How the runtime's process ended. */
export interface RuntimeProcessExit {
  code: number | null
  signal: string | null
}

export type {
  AgentInfo as RuntimeAgentInfo,
  AttachInfo as RuntimeAttachInfo,
  Changes,
  CommitResult,
  ConversationInfo,
  ConversationState,
  EngineInfo as RuntimeEngineInfo,
  EngineSession,
  FileChange,
  FileDiff,
  FolderListing,
  FoundFiles,
  Gateway,
  HistoryEntry as RuntimeSessionEvent,
  Launch as RuntimeLaunch,
  LoginKind,
  LoginPage,
  LoginStatus,
  Methods as RuntimeMethods,
  ModuleInfo as RuntimeModuleInfo,
  PendingAgentRequest as RuntimePendingAgentRequest,
  PromptResult as RuntimePromptResult,
  Reason as RuntimeErrorReason,
  ResponseError as RuntimeResponseError,
  RewindInfo,
  RewindResult,
  Rule,
  RuleKind,
  RulePaths,
  RuleVerdict,
  RunState as SessionRunState,
  RuntimeEvent,
  SearchMatch,
  StoredSession as RuntimeStoredSession,
  TerminalSize,
  TurnAnswer,
  TurnInfo,
  TurnState,
  WaitsFor,
  Worktree,
} from "./wire.js"

/** A request, as it goes to the runtime. */
export interface RuntimeRequestFrame {
  id: number
  method: string
  params?: unknown
}

/** What the ACP registry lists. */
export type RuntimeRegistryListing = wire.RegistryListing
/** An agent that the registry lists. */
export type RuntimeRegistryAgent = wire.RegistryAgent
/** An agent that was installed from the registry. */
export type RuntimeInstalledEngine = wire.InstalledEngine
/** How an install or an update has ended. */
export type RuntimeInstallResult = wire.InstallResult
/** How an install or an update is getting on. */
export type RuntimeEngineProgress = RuntimeEventFields<"engineProgress">

/** The runtime's answer to a request. */
export interface RuntimeResponseFrame {
  id: number
  result: unknown
  error: wire.ResponseError | null
  position?: number
}

/** Anything that the runtime sends to a client. */
export type RuntimeFrame = RuntimeResponseFrame | wire.RuntimeEvent
