/** The fold itself: one table of ACP's update variants, and the pure functions over it. */

import type { ContentBlock } from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type { GivenBlock } from "../runtime/acp.js"
import { Draft } from "./draft.js"
import { isObject } from "./json.js"
import { endReplay, interrupt, stateUpdate } from "./lifecycle.js"
import { messageChunk, wholeMessage } from "./messages.js"
import { notice } from "./notices.js"
import { add } from "./prompts.js"
import * as settings from "./settings.js"
import type { Variant } from "./shapes.js"
import { terminalChunk, terminalUpdate } from "./terminals.js"
import * as timeline from "./timeline.js"
import { toolChunk, toolUpdate } from "./tools.js"
import type { FoldPolicy, Session, UnknownItem } from "./types.js"

const drawsNothing: Variant = () => {}

const VARIANTS = new Map<string, Variant>([
  ["user_message_chunk", messageChunk("user")],
  ["agent_message_chunk", messageChunk("assistant")],
  ["agent_thought_chunk", messageChunk("thought")],
  ["user_message", wholeMessage("user")],
  ["agent_message", wholeMessage("assistant")],
  ["agent_thought", wholeMessage("thought")],
  ["state_update", stateUpdate],
  ["replay_complete", (draft) => draft.session.restoring && endReplay(draft)],
  ["tool_call", toolUpdate],
  ["tool_call_update", toolUpdate],
  ["tool_call_content_chunk", toolChunk],
  ["terminal_update", terminalUpdate],
  ["terminal_output_chunk", terminalChunk],
  ["plan", timeline.namelessPlan],
  ["plan_update", timeline.planUpdate],
  ["plan_removed", timeline.planRemoved],
  ["compaction_update", timeline.compactionUpdate],
  ["compaction_summary_chunk", timeline.compactionChunk],
  ["subagent_update", timeline.subagentUpdate],
  ["session_message", timeline.sessionMessage],
  ["session_message_chunk", timeline.sessionMessageChunk],
  ["config_option_update", settings.configOptions],
  ["current_mode_update", settings.currentMode],
  ["available_commands_update", settings.commands],
  ["prompt_suggestions_update", settings.suggestions],
  ["session_info_update", settings.info],
  ["usage_update", settings.usage],
  ["notice", notice],
  ["cursor_update", drawsNothing],
])

export const isUpdate = (value: unknown): value is UnknownItem["update"] =>
  isObject(value) && typeof value.sessionUpdate === "string"

/** Folds one update into the draft, and tells whether it was one to look at. */
export function fold(draft: Draft, update: unknown): update is UnknownItem["update"] {
  if (!isUpdate(update) || draft.policy.ignores?.(update)) return false
  foldWanted(draft, update)
  return true
}

/** Folds an update that the policy does not ignore. */
export function foldWanted(draft: Draft, update: UnknownItem["update"]): void {
  const variant = VARIANTS.get(update.sessionUpdate) ?? timeline.unknownUpdate
  variant(draft, update)
}

/** The session after `change`. */
export function edited(session: Session, policy: FoldPolicy, change: (draft: Draft) => void): Session {
  const draft = new Draft(session, policy)
  change(draft)
  return draft.session
}

/** A session in which nothing has happened. */
export function createSession(id: string, cwd: string): Session {
  return {
    id,
    cwd,
    title: null,
    state: "idle",
    stateUnknown: false,
    items: [],
    terminals: {},
    configOptions: [],
    commands: [],
    usage: null,
    cost: null,
    turnUsage: {},
    lastTurnUsage: null,
    lastStopReason: null,
    error: null,
    notices: [],
    suggestions: [],
    background: [],
    attached: false,
    restoring: false,
    readOnly: false,
    turnRecords: [],
  }
}

/**
 * The session after the `update` of one `session/update` frame, of either ACP version. It never throws, and returns
 * the same object if nothing changed.
 */
export function applyUpdate(session: Session, update: unknown, policy: FoldPolicy = {}): Session {
  return edited(session, policy, (draft) => fold(draft, update))
}

/** The session with the user's message shown under `localId`, until the agent's copy takes its place. */
export function addPrompt(
  session: Session,
  content: readonly GivenBlock[],
  localId: string,
  policy: FoldPolicy = {},
): Session {
  return edited(session, policy, (draft) => add(draft, content as ContentBlock[], localId))
}

/** The session once its agent is out of reach: detached and idle, with its turn ended and its open tools `interrupted`. */
export function markDisconnected(session: Session, policy: FoldPolicy = {}): Session {
  return edited(session, policy, (draft) => {
    interrupt(draft)
    draft.set("restoring", false)
    draft.set("attached", false)
  })
}
