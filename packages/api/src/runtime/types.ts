// The payloads of the runtime's methods and events, under the names that applications use.

import type * as wire from "./wire.js"

/** The fields of one type of event. */
export type RuntimeEventFields<Type extends wire.RuntimeEvent["type"]> = Omit<
  Extract<wire.RuntimeEvent, { type: Type }>,
  "type"
>

/** Removes a listener. */
export type Unsubscribe = () => void
/**
 * The id of an ACP request. `0` and `"0"` are different ids. The runtime gives a string or a number, and a client that is
 * written by hand may give anything but null.
 */
export type AcpRequestId = NonNullable<unknown>
/** What becomes ACP's `_meta`. */
export type RuntimeMeta = Record<string, unknown>

/** The agent sent a notification. */
export type RuntimeAcpNotification = RuntimeEventFields<"acpNotification">
/** The agent asks something. */
export type RuntimeAcpAgentRequest = Omit<RuntimeEventFields<"acpAgentRequest">, "id"> & { id: AcpRequestId }
/** A request that the agent waits on. */
export type RuntimePendingAgentRequest = Omit<wire.PendingAgentRequest, "id"> & { id: AcpRequestId }
/** The agent that an attach has taken over. */
export type RuntimeAttachInfo = Omit<wire.AttachInfo, "pendingAgentRequests"> & {
  pendingAgentRequests: RuntimePendingAgentRequest[]
}
/** A live agent. The runtime always gives a `pid`; a client that is written by hand may have none. */
export type RuntimeAgentInfo = Omit<wire.AgentInfo, "pid"> & { pid: number | null }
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

/** What a connection may do. */
export type RuntimeAccess = wire.AccessInfo

/** How the runtime's process ended. */
export interface RuntimeProcessExit {
  code: number | null
  signal: string | null
}

export type {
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
