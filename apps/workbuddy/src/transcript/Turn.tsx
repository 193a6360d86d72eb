/** One turn: its prompt, what came of it, and how it ended. */

import { type ConversationTurn, failureOf, type Notice, reasonOf, type TurnEntry, textOf } from "@alwith/api"
import { CircleAlert, CircleSlash, Info } from "lucide-react"
import { memo } from "react"
import { TurnReview } from "../review/TurnReview"
import { CopyButton } from "../text/Code"
import { Entries } from "./Entry"
import { t, wordFor } from "./words"

interface Props {
  turn: ConversationTurn
  /** Whether it is a subagent's. */
  nested: boolean
  /** Whether a search has led to it. */
  found: boolean
}

export const TurnView = memo(({ turn, nested, found }: Props) => {
  const { prompt, endedAt } = turn
  const ending = wordFor(t.endings, endingOf(turn))
  const failure = ending ? null : failureOf(turn)
  const entries = turn.entries.filter((entry) => entry !== failure?.repeatedBy)
  const answer = endedAt === null ? "" : answerOf(entries)
  return (
    <article className={found ? "turn found" : "turn"}>
      {prompt && <Entries entries={[prompt]} />}
      <Entries entries={entries} answers={turn.answers} live={endedAt === null} />
      <Notices notices={turn.notices} />
      {ending && (
        <p className="aside">
          <CircleSlash /> {ending}
        </p>
      )}
      {failure && (
        <p className="failed">
          <CircleAlert />
          <span>
            <strong>{t.failed}</strong> {failure.cause}
          </span>
        </p>
      )}
      {!nested && <TurnReview turn={turn}>{answer && <CopyButton text={answer} label={t.copyAnswer} />}</TurnReview>}
    </article>
  )
})

/** All that the agent said, before and after its tools. */
function answerOf(entries: TurnEntry[]): string {
  const texts = entries.map((entry) => (entry.kind === "assistant" ? textOf(entry.content).trimEnd() : ""))
  return texts.filter(Boolean).join("\n\n")
}

function endingOf({ state, error, stopReason }: ConversationTurn) {
  if (state === "timed_out") return state
  return reasonOf(error?.error) === "agent_exited" ? "interrupted" : stopReason
}

export function Notices({ notices = [] }: { notices?: Notice[] | undefined }) {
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
