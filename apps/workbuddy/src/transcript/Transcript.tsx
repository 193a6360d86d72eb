/** The turns of a session. */

import { type ConversationSnapshot, describeError, type Notice, reasonOf, type Turn, textOf } from "@alwith/api"
import { ArrowLeftRight, CircleAlert, CircleSlash, Info, LoaderCircle } from "lucide-react"
import { memo, useDeferredValue, useMemo } from "react"
import { TURNS, useChat } from "../chat"
import { engineName } from "../names"
import { toolIdOf } from "../questions/Question"
import { TurnReview } from "../review/TurnReview"
import { CopyButton } from "../text/Code"
import { Output } from "../text/Output"
import { Card } from "./Card"
import { Entries, Surroundings } from "./Entry"
import { Scroller } from "./Scroller"

export function Transcript({ snapshot }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const { session, pending, hasEarlier, earlierRemoved, carried, engine } = snapshot
  // The end, which is what the window shows, is drawn first.
  const whole = useDeferredValue(true, false)
  const turns = whole ? snapshot.turns : snapshot.turns.slice(-2)
  const running = session.state === "running" && pending.length === 0 && !session.stateUnknown
  return (
    <Scroller
      first={turns[0] && keyOf(turns[0])}
      last={snapshot.turns.findLast((turn) => turn.prompt?.local)?.prompt?.local?.id}
    >
      {hasEarlier && (
        <button type="button" className="quiet" onClick={() => chat.loadEarlier(TURNS)}>
          Show earlier turns
        </button>
      )}
      {earlierRemoved && !hasEarlier && <p className="aside">Earlier turns were removed to save space.</p>}
      {carried && !hasEarlier && (
        <Card
          icon={<ArrowLeftRight />}
          title={`The conversation so far, carried over to ${engineName(engine)}`}
          open={turns.length === 0}
        >
          <Output text={carried} />
        </Card>
      )}
      <Turns
        view={{ session, turns }}
        pending={pending}
        subagents={snapshot.subagents}
        alive={snapshot.agentId !== null}
      />
      <Notices notices={session.notices} />
      {session.stateUnknown && <p className="aside">The agent cannot tell whether it is still working.</p>}
      {running && (
        <p className="aside working">
          <LoaderCircle className="spin" /> Working…
        </p>
      )}
    </Scroller>
  )
}

interface Props extends Pick<ConversationSnapshot, "pending" | "subagents"> {
  view: Pick<ConversationSnapshot, "session" | "turns">
  alive: boolean
  /** The sessions that this one is nested in, which an agent could name again as its subagents. */
  above?: string
}

function Turns({ view: { session, turns }, pending, subagents, alive, above = "" }: Props) {
  const { id, cwd, terminals, stateUnknown = false } = session
  // biome-ignore lint/correctness/useExhaustiveDependencies: `Turns` is this function, which never changes
  const surroundings = useMemo(() => {
    const path = `${above}\n${id}\n`
    const drawSubagent = (child: string) => {
      const view = path.includes(`\n${child}\n`) ? undefined : subagents[child]
      return view && <Turns view={view} pending={pending} subagents={subagents} alive={alive} above={path} />
    }
    const stopReasonOf = (child: string) => subagents[child]?.session.lastStopReason ?? null
    const asking = pending.flatMap((request) => toolIdOf(request) ?? [])
    return { cwd, terminals, alive, stateUnknown, asking, stopReasonOf, drawSubagent }
  }, [id, cwd, terminals, pending, subagents, alive, stateUnknown, above])
  return (
    <Surroundings value={surroundings}>
      {turns.map((turn) => (
        <TurnView key={keyOf(turn)} turn={turn} nested={above !== ""} />
      ))}
    </Surroundings>
  )
}

/** Stays the same when the agent's echo gives a prompt another id. */
function keyOf({ prompt, entries, startedAt }: Turn) {
  return prompt ? `prompt:${prompt.local?.id ?? prompt.id}` : `${entries[0]?.kind}:${entries[0]?.id ?? startedAt}`
}

function Notices({ notices = [] }: { notices?: Notice[] | undefined }) {
  return notices.map(({ severity, title, description }, index) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: notices have no id
    <p key={index} className={severity === "error" ? "failed" : "aside"} role="note">
      {severity === "info" ? <Info /> : <CircleAlert />}
      <span>
        {title} {description && <small>{description}</small>}
      </span>
    </p>
  ))
}

const ENDINGS = new Map([
  ["cancelled", "Stopped"],
  ["interrupted", "Interrupted"],
  ["max_tokens", "The answer reached its length limit. Ask the agent to go on."],
  ["max_turn_requests", "The turn reached its limit of steps. Ask the agent to go on."],
  ["refusal", "The model declined to go on."],
])

const TurnView = memo(({ turn, nested }: { turn: Turn; nested: boolean }) => {
  const { prompt, entries, endedAt, error, stopReason } = turn
  const ending = ENDINGS.get(reasonOf(error?.error) === "agent_exited" ? "interrupted" : (stopReason ?? ""))
  const answer = entries.findLast((entry) => entry.kind === "assistant")
  return (
    <article className="turn">
      {prompt && <Entries entries={[prompt]} />}
      <Entries entries={entries} live={endedAt === null} />
      <Notices notices={turn.notices} />
      {ending ? (
        <p className="aside">
          <CircleSlash /> {ending}
        </p>
      ) : error ? (
        <p className="failed">
          <CircleAlert />
          <span>
            {error.error?.message ? describeError(error.error) : "The turn failed."}{" "}
            <small>Send a message to try again.</small>
          </span>
        </p>
      ) : (
        endedAt !== null &&
        !nested &&
        answer?.kind === "assistant" && (
          <footer>
            <CopyButton text={textOf(answer.content)} label="Copy the answer" />
          </footer>
        )
      )}
      {!nested && <TurnReview turn={turn} />}
    </article>
  )
})
