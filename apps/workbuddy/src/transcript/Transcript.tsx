/** The history of a conversation, through all its engines. */

import {
  type ConversationSnapshot,
  type ConversationTurn,
  isToolCallSubject,
  type PendingRequest,
  type Session,
} from "@alwith/api"
import { ArrowLeftRight, LoaderCircle } from "lucide-react"
import { Fragment, type MouseEvent, useEffect, useMemo, useState } from "react"
import { TURNS, useChat } from "../chat"
import { engineName } from "../names"
import { useAction } from "../parts/action"
import { useShownTurn } from "../shell/route"
import { Output } from "../text/Output"
import { Card } from "./Card"
import { SessionContext } from "./Entry"
import { useGradual } from "./gradual"
import { Scroller } from "./Scroller"
import { Notices, TurnView } from "./Turn"
import { t } from "./words"

export function Transcript({ snapshot }: { snapshot: ConversationSnapshot }) {
  const { session, pending, subagents, hasEarlier, earlierRemoved, carried, engine } = snapshot
  const all = snapshot.sessions.filter((view) => view.turns.length > 0 || view.session === session)
  const sought = useSought()
  const sessions = useGradual(all, sought.turnId !== null)
  const whole = sessions === all
  const first = sessions[0]?.turns[0]
  const found = whole && snapshot.turns.some((turn) => turn.turnId === sought.turnId) ? sought.turnId : null
  const running = session.state === "running" && pending.length === 0 && !session.stateUnknown
  return (
    <Scroller first={first && keyOf(first)} found={found}>
      {hasEarlier && <Earlier />}
      {earlierRemoved && !hasEarlier && <p className="aside">{t.earlierRemoved}</p>}
      {carried && !hasEarlier && all.length === 1 && (
        <Card icon={<ArrowLeftRight />} title={t.carried(engineName(engine))}>
          <Output text={carried} />
        </Card>
      )}
      {sessions.map((view, index) => (
        <Fragment key={view.session.id}>
          {index > 0 && view.engine !== sessions[index - 1]?.engine && (
            <p className="aside divider">
              <ArrowLeftRight /> {t.switched(engineName(view.engine))}
            </p>
          )}
          <Turns
            view={view}
            pending={pending}
            subagents={subagents}
            alive={snapshot.agentId !== null && view.session === session}
            found={found}
          />
        </Fragment>
      ))}
      <Notices notices={session.notices} />
      {sought.isGone && !found && <p className="aside">{t.turnGone}</p>}
      {session.stateUnknown && <p className="aside">{t.stateUnknown}</p>}
      {running && (
        <p className="aside working">
          <LoaderCircle className="spin" /> {t.working}
        </p>
      )}
    </Scroller>
  )
}

/** Loads the history back to the turn that the address names. */
function useSought() {
  const chat = useChat()
  const turnId = useShownTurn()
  const [gone, setGone] = useState<string>()
  useEffect(() => {
    if (!turnId) return
    const miss = () => setGone(turnId)
    chat.loadTurn(turnId).then((turn) => turn ?? miss(), miss)
  }, [chat, turnId])
  return { turnId, isGone: gone === turnId }
}

function Earlier() {
  const chat = useChat()
  const { run, busy } = useAction()
  async function load({ currentTarget }: MouseEvent) {
    // The button moves out of sight, or goes.
    currentTarget.closest<HTMLElement>(".scroller")?.focus({ preventScroll: true })
    await run(() => chat.loadEarlier(TURNS))
  }
  return (
    <button type="button" className="quiet" aria-busy={busy} onClick={load}>
      {t.earlier}
    </button>
  )
}

interface Props extends Pick<ConversationSnapshot, "pending" | "subagents"> {
  view: { session: Session; turns: ConversationTurn[] }
  alive: boolean
  found?: string | null
  /** The sessions that this one is nested in, which an agent could name again as its subagents. */
  above?: string
}

function Turns({ view: { session, turns }, pending, subagents, alive, found = null, above = "" }: Props) {
  const { id, cwd, terminals, stateUnknown = false } = session
  // biome-ignore lint/correctness/useExhaustiveDependencies: `Turns` is this function, which never changes
  const context = useMemo(() => {
    const path = `${above}\n${id}\n`
    const drawSubagent = (child: string) => {
      const view = path.includes(`\n${child}\n`) ? undefined : subagents[child]
      return view && <Turns view={view} pending={pending} subagents={subagents} alive={alive} above={path} />
    }
    const stopReasonOf = (child: string) => subagents[child]?.session.lastStopReason ?? null
    const asking = alive ? pending.flatMap((request) => toolIdOf(request) ?? []) : []
    return { cwd, terminals, alive, stateUnknown, asking, stopReasonOf, drawSubagent }
  }, [id, cwd, terminals, pending, subagents, alive, stateUnknown, above])
  return (
    <SessionContext value={context}>
      {turns.map((turn) => (
        <TurnView key={keyOf(turn)} turn={turn} nested={above !== ""} found={turn.turnId === found} />
      ))}
    </SessionContext>
  )
}

/** Stays the same when the agent's echo gives a prompt another id. */
function keyOf({ prompt, entries, startedAt }: ConversationTurn) {
  return prompt ? `prompt:${prompt.local?.id ?? prompt.id}` : `${entries[0]?.kind}:${entries[0]?.id ?? startedAt}`
}

/** The tool that a request is about. */
function toolIdOf(request: PendingRequest) {
  if (request.kind !== "permission") return null
  const { subject } = request.params
  return isToolCallSubject(subject) ? subject.toolCall?.toolCallId : (subject as { toolCallId?: string })?.toolCallId
}
