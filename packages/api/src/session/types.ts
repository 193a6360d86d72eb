/// <reference lib="esnext.disposable" preserve="true" />
// ACP's declarations use `Symbol.dispose`.

/** The shapes that a UI draws. All of them are plain JSON, and none is changed after it has been handed out. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type * as v1 from "@agentclientprotocol/sdk/unstable"

/** ACP's `_meta`. */
export type Meta = Record<string, unknown>

/** Everything known about one ACP session. */
export interface Session {
  id: string
  cwd: string
  title: string | null
  state: "idle" | "running" | "requires_action"
  /** The agent has said that it cannot tell what it is doing, so `state` and the open tools are only the last known. */
  stateUnknown?: boolean
  /** In order of arrival. An id is unique within its kind. */
  items: Item[]
  terminals: Record<string, Terminal>
  /** In ACP v2's shape, whichever version the agent speaks. */
  configOptions: acp.SessionConfigOption[]
  commands: (acp.AvailableCommand | v1.AvailableCommand)[]
  /** How full the context window is, in tokens. */
  usage: { used: number; size: number } | null
  /** What the session has cost so far. */
  cost?: acp.Cost | null
  /** The tokens of each turn, by the id of its prompt. */
  turnUsage: Record<string, acp.Usage>
  lastTurnUsage: acp.Usage | null
  lastStopReason: string | null
  /** Why the last turn failed, until the next one starts. */
  error: TurnError | null
  /** The notices that came with no turn open. The next turn takes them over. */
  notices?: Notice[]
  /** What the agent expects the user to say next. */
  suggestions?: acp.PromptSuggestion[]
  /** The agent's latest report of work that goes on between turns. */
  background?: acp.BackgroundWork[]
  /** For the application to set: whether it owns the agent. */
  attached: boolean
  /** Whether a replay is under way. */
  restoring: boolean
  /** For the application to set. A subagent's session starts with true. */
  readOnly: boolean
  /** The fold's notes on each turn. Keep them with the session, and read `turns()` instead. */
  turnRecords?: TurnRecord[]
}

/** How a turn began and ended. An item's `turn` is an index into these. */
export interface TurnRecord {
  /** What showed that it had begun. `earlier` is a turn whose start lies before the history that was folded. */
  opener: "prompt" | "state" | "output" | "replay" | "earlier"
  endedAt: number | null
  usage: acp.Usage | null
  stopReason: string | null
  error: TurnError | null
  /** The id of a v1 agent's echo of a prompt that the runtime had echoed already; `""` if it has none. */
  echoId: string | null
  /** Whether a user message ended it while the agent worked on. */
  steered?: boolean
  notices?: Notice[]
}

/** Something that the agent tells the user outside the conversation, such as that a hook has blocked the prompt. */
export interface Notice {
  /** `info`, `warning`, `error` or an agent's own. */
  severity: string
  /** Plain text that can stand alone. */
  title: string
  description: string | null
  /** When it arrived, in epoch milliseconds. */
  at: number
}

/** Why a turn failed. */
export interface TurnError {
  stopReason: string
  error: { code: number; message: string; data?: unknown } | null
  /** The `_meta` of the update that ended the turn. */
  meta: Meta | null
}

interface ItemBase {
  id: string
  /** When it arrived, in epoch milliseconds; always later than the item before. */
  at: number
  /** Whether it came in a replay. */
  replayed: boolean
  _meta: Meta | null
  /** The number of its turn, or null for a prompt that waits for one. */
  turn?: number | null
  /** The agent's id for it, if a later turn has used that id again. The newest item has the agent's id as its `id`. */
  formerId?: string
  /** The fold's note of a later turn whose frames go on updating it. */
  updatedIn?: number
}

/** Something that the user or the agent said, or that the agent thought. */
export interface MessageItem extends ItemBase {
  kind: "user" | "assistant" | "thought"
  content: acp.ContentBlock[]
  /** For a message from `addPrompt`: whether the agent's copy has come. */
  echo: "pending" | "adopted" | null
  /** For a message from `addPrompt`: what was added. `local.id` stays when `id` becomes the agent's. */
  local?: LocalPrompt
}

/** A prompt as the application added it. */
export interface LocalPrompt {
  id: string
  content: acp.ContentBlock[]
  /** The id in the agent's receipt, once `acknowledgePrompt` has given it. */
  messageId: string | null
  /** Whether the message still shows this content, for want of the agent's. */
  shown: boolean
}

/** A diff as either version of ACP sends it; `readDiff` reads both. */
export type DiffEntry = (acp.Diff | v1.Diff) & { type: "diff" }

/** One piece of a tool's output. */
export type ToolContent = acp.ToolCallContent | DiffEntry

/** A tool call. */
export interface ToolItem extends ItemBase {
  kind: "tool"
  name: string | null
  title: string | null
  toolKind: acp.ToolKind
  /** ACP's status, or `interrupted`. All but `completed`, `failed`, `cancelled` and `interrupted` are open. */
  status: acp.ToolCallStatus
  content: ToolContent[]
  locations: acp.ToolCallLocation[]
  rawInput: unknown
  rawOutput: unknown
  endedAt: number | null
  capabilities?: acp.ToolCallCapabilities | null
  /** True while `status` is the fold's guess and not the agent's word. */
  guessed?: boolean
  /** Set if it asked for permission and did not get it. That explains a status of `failed` or `cancelled`. */
  refusal?: "denied" | "cancelled"
  /** True if its frames follow ACP v1, where null means omitted. */
  v1?: boolean
}

/** A plan, in its latest form. */
export interface PlanItem extends ItemBase {
  kind: "plan"
  plan: acp.PlanUpdateContent
}

/** The place where the agent shortened its context. */
export interface CompactionItem extends ItemBase {
  kind: "compaction"
  status: acp.CompactionStatus
  summary: acp.ContentBlock[]
  error: string | null
}

/** A link to a child session. */
export interface SubagentItem extends ItemBase {
  kind: "subagent"
  sessionId: string
  title: string | null
  description: string | null
  /** The child's state as its parent reports it, such as `running`. */
  state: string | null
}

/** A message between two sessions. */
export interface SessionMessageItem extends ItemBase {
  kind: "message"
  content: acp.ContentBlock[]
  senderSessionId: string | null
  recipientSessionId: string | null
  senderMessageId: string | null
  recipientMessageId: string | null
}

/** An update of a variant that neither version of ACP defines. */
export interface UnknownItem extends ItemBase {
  kind: "unknown"
  update: { sessionUpdate: string; [field: string]: unknown }
}

/** One thing in a session's timeline. */
export type Item = MessageItem | ToolItem | PlanItem | CompactionItem | SubagentItem | SessionMessageItem | UnknownItem

/** The output of a command. */
export interface Terminal {
  id: string
  command: string | null
  cwd: string | null
  /** As the command wrote it, escape sequences included. */
  output: string
  exitStatus: acp.TerminalExitStatus | null
  size?: acp.TerminalSize | null
  capabilities?: acp.TerminalCapabilities | null
  /** The first bytes of a character whose rest has yet to come. */
  partial?: number[]
  /** The number of the turn in which it began. */
  turn?: number
  /** The fold's note of a later turn whose frames go on updating it. */
  updatedIn?: number
}

/** A tool with the tools that ran under it. */
export interface ToolEntry extends ToolItem {
  children: ToolEntry[]
}

/** One thing in a turn. */
export type TurnEntry = Exclude<Item, ToolItem> | ToolEntry

/** A prompt and what came of it. */
export interface Turn {
  prompt: MessageItem | null
  entries: TurnEntry[]
  usage: acp.Usage | null
  startedAt: number
  /** Null while it is open, or waits in the queue. */
  endedAt: number | null
  stopReason?: string | null
  /** Why it failed. Unlike the session's `error`, this stays. */
  error?: TurnError | null
  /** What the agent told the user beside the conversation, if anything. */
  notices?: Notice[]
}

/** The choices that depend on the engine or the application. */
export interface FoldPolicy {
  /** Whether a tool update's `content` replaces the former (the default) or follows it. */
  toolContent?: "replace" | "append"
  /** Whether `_meta` merges at every depth (the default), or by top-level key as ACP v2 prescribes. */
  meta?: "deep" | "top-level"
  /**
   * Reads the terminals that v1 agents report in a tool's `_meta`. The value says what `terminal_output` does to
   * the output so far; `terminal_output_delta` always appends.
   */
  terminalMeta?: "replace" | "append"
  /** The id of the tool that this one ran under. */
  parentOf?(tool: ToolItem): string | null | undefined
  /** Whether the tool stays open when its turn ends. */
  outlivesTurn?(tool: ToolItem): boolean
  /** Whether to leave an update out altogether. */
  ignores?(update: UnknownItem["update"]): boolean
  /** The clock, in epoch milliseconds. */
  now?(): number
}

/** A config option with a list of values. */
export type SelectOption = Extract<acp.SessionConfigOption, { type: "select" }>

/** A config option that is on or off. */
export type BooleanOption = Extract<acp.SessionConfigOption, { type: "boolean" }>

/** The params of a questionnaire that the application draws as a form. */
export type FormElicitation = Extract<acp.CreateElicitationRequest, { mode: "form" }>
