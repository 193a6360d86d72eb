/** What the agent asked during a turn, and who answered. What was filled in is a secret, and is not kept. */

import type { ConversationTurn, TurnEntry } from "@alwith/api"
import { ListFilter, UserRound } from "lucide-react"
import { t, wordFor } from "./words"

export type Answered = NonNullable<ConversationTurn["answers"]>[number]

export function Answer({ answer: { title, choice, choiceName, by } }: { answer: Answered }) {
  const isRule = /^rules\[\d+\]$/.test(by)
  // An answer that names nobody has the name of its connection.
  const who = isRule ? t.byRule : /^(web-.*|stdio|)$/.test(by) ? t.byPerson : t.byName(by)
  return (
    <p className="aside answered">
      {isRule ? <ListFilter /> : <UserRound />}
      <span>
        <q>{title ?? t.question}</q> · {who} · {choiceName || wordFor(t.choices, choice) || <code>{choice}</code>}
      </span>
    </p>
  )
}

/** The index of the entry that an answer follows: the nearest tool of that title, or else what came just before it. */
export function placeOf({ title, at }: Answered, entries: TurnEntry[]): number {
  const tools = entries.filter((entry) => entry.kind === "tool" && entry.title === title)
  const tool = tools.findLast((entry) => entry.at <= at + CLOCK_SLACK) ?? tools[0]
  return tool ? entries.indexOf(tool) : entries.findLastIndex((entry) => entry.at <= at)
}

/** In milliseconds. An entry that arrives live has the page's time, by which a rule may have answered already. */
const CLOCK_SLACK = 50
