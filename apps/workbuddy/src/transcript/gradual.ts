/** Draws a conversation that has just opened from its end, which is what the window shows, a few turns at a time. */

import type { ConversationSnapshot, ConversationTurn } from "@alwith/api"
import { useEffect, useEffectEvent, useState } from "react"
import { TURNS } from "../chat"

type Views = ConversationSnapshot["sessions"]

const FIRST_TURNS = 2
/** A step adds turns until they have this many messages, tools and the like. */
const STEP_ENTRIES = 4
/** In milliseconds: room for a frame and for keys. A transition would be put off by them, and then draw all in one go. */
const PAUSE = 30

/** The part of `views` to draw. It is `views` itself once all are drawn, and from then on, or from the start with `atOnce`. */
export function useGradual(views: Views, atOnce: boolean): Views {
  const turns = views.flatMap((view) => view.turns)
  const [count, setCount] = useState(turns.length > FIRST_TURNS && !atOnce ? FIRST_TURNS : null)
  const step = useEffectEvent((drawn: number) => setCount(nextCount(turns, drawn)))
  useEffect(() => {
    if (count === null) return
    const timer = setTimeout(() => step(count), PAUSE)
    return () => clearTimeout(timer)
  }, [count])
  return count === null ? views : lastTurns(views, count)
}

/** Null for all. */
function nextCount(turns: ConversationTurn[], drawn: number): number | null {
  let count = drawn
  let entries = 0
  for (const turn of turns.slice(0, -drawn).reverse()) {
    count += 1
    entries += turn.entries.length
    if (entries >= STEP_ENTRIES) break
  }
  return count < Math.min(turns.length, TURNS) ? count : null
}

function lastTurns(views: Views, count: number): Views {
  const last = []
  let wanted = count
  for (const view of views.toReversed()) {
    if (wanted <= 0) break
    last.unshift({ ...view, turns: view.turns.slice(-wanted) })
    wanted -= view.turns.length
  }
  return last
}
