// Puts a conversation's parts together as a snapshot, in which whatever has not changed keeps its identity.

import type { SessionRunState } from "../runtime/types.js"
import type { ConversationInfo } from "../runtime/wire.js"
import type { Mirror } from "./mirror.js"
import type { Ownership } from "./ownership.js"
import type { Thread } from "./thread.js"
import type { Timeline } from "./timeline.js"
import type { ConversationSnapshot, WaitingPrompt } from "./types.js"

/** What a snapshot shows besides the runtime's word. */
export interface LocalState {
  waiting: WaitingPrompt[]
  withdrawn: WaitingPrompt[]
  runState: SessionRunState | null
  error: Error | null
}

/** The next snapshot, which is `former` itself if nothing has changed. */
export function snapshotOf(
  { info, thread, records, questions, queue, exit, deleted, showsFormer }: Mirror,
  { owned, readOnly, initialized }: Ownership,
  local: LocalState,
  former: ConversationSnapshot | null,
): ConversationSnapshot {
  const { current } = thread
  const { session } = current.view
  const turnsOf = (timeline: Timeline) => records?.turnsOf(timeline) ?? timeline.view.turns
  const viewOf = (timeline: Timeline, at: number) =>
    orSame({ session: timeline.view.session, turns: turnsOf(timeline), engine: timeline.engine }, former?.sessions[at])
  const sessions = orSame(thread.timelines.map(viewOf), former?.sessions)
  const subagents = Object.fromEntries(Array.from(thread.subagents, ([id, child]) => [id, child.view]))
  const joined = () => sessions.flatMap(({ turns }) => turns)
  // A rewind carries a transcript too. Where the turns that it was made of are shown, only another engine's is news.
  const engineBefore = records && engineBeforeCurrent(info, thread)
  const carried = engineBefore === info.engine ? null : (current.carried ?? (showsFormer ? null : info.carried))
  const next: ConversationSnapshot = {
    conversationId: info.conversationId,
    key: info.key,
    state: info.state,
    waitsFor: info.waitsFor,
    labels: orEqual(info.labels, former?.labels),
    options: orEqual(info.options, former?.options),
    rules: orEqual(info.rules, former?.rules),
    sleepAfterMs: info.sleepAfterMs,
    cwd: info.cwd,
    checkpoints: info.checkpoints,
    worktree: orEqual(info.worktree, former?.worktree),
    rewind: orEqual(info.rewind, former?.rewind),
    turnId: info.turnId,
    unread: info.unread,
    failed: info.failed,
    failure: orEqual(info.error, former?.failure),
    leftRunning: orEqual(info.leftRunning, former?.leftRunning),
    deleted,
    sessionId: current.sessionId,
    engine: current.sessionId === (info.sessionId ?? "") ? info.engine : current.engine,
    title: info.title || session.title,
    session,
    sessions,
    turns: sessions.length === 1 ? turnsOf(current) : orSame(joined(), former?.turns),
    subagents: orSame(subagents, former?.subagents),
    pending: orSame(showsFormer ? [] : questions.pending, former?.pending),
    waiting: orSame(local.waiting, former?.waiting),
    withdrawn: orSame(local.withdrawn, former?.withdrawn),
    undelivered: records ? queue.undelivered.prompts : orSame([], former?.undelivered),
    runState: local.runState,
    agentId: showsFormer ? null : info.agentId,
    owned,
    readOnly,
    initialized,
    exit,
    login: orEqual(info.login, former?.login),
    error: local.error,
    hasEarlier: thread.hasEarlier,
    earlierRemoved: thread.earlierRemoved,
    carried,
  }
  return orSame(next, former ?? undefined)
}

/** The engine of the last session before the current one, less those that are known to have no turns. */
function engineBeforeCurrent({ sessions, sessionId }: ConversationInfo, thread: Thread): string | undefined {
  const earlier = sessionId === null ? sessions : sessions.slice(0, -1)
  return earlier.findLast((session) => thread.timelineOf(session.sessionId)?.view.turns.length !== 0)?.engine
}

/** `former`, if its members are the very ones of `next`. */
function orSame<Value extends object>(next: Value, former: Value | undefined): Value {
  if (former === undefined) return next
  const keys = Object.keys(next) as (keyof Value)[]
  return keys.length === Object.keys(former).length && keys.every((key) => next[key] === former[key]) ? former : next
}

/** `former`, if it is the same JSON as `next`. */
function orEqual<Value>(next: Value, former: Value | undefined): Value {
  const isEqual = former !== undefined && (former === next || JSON.stringify(former) === JSON.stringify(next))
  return isEqual ? former : next
}
