/** Folds the `session/update` frames of any ACP agent into a session that a UI can draw. SESSION.md has the rules. */

export { textOf } from "./content.js"
export { type ReadableDiff, readDiff } from "./diff.js"
export { addPrompt, applyUpdate, createSession, markDisconnected } from "./fold.js"
export * from "./guards.js"
export type { RecordedFrame } from "./history.js"
export { policies, policyFor } from "./policies.js"
export { assertPromptSupported, type ConfigOptionRequest, configOptionRequest } from "./requests.js"
export { SessionStore } from "./store.js"
export { terminalOf } from "./terminals.js"
export { type IdleUpdate, PromptTracker } from "./tracker.js"
export { turns } from "./turns.js"
export type {
  BooleanOption,
  CompactionItem,
  DiffEntry,
  FoldPolicy,
  FormElicitation,
  Item,
  MessageItem,
  Notice,
  PlanItem,
  SelectOption,
  Session,
  SessionMessageItem,
  SubagentItem,
  Terminal,
  ToolContent,
  ToolEntry,
  ToolItem,
  Turn,
  TurnEntry,
  TurnError,
  UnknownItem,
} from "./types.js"
