/** What has gone wrong in a conversation, as far as the transcript does not say it. */

import { type ConversationSnapshot, reasonOf } from "@alwith/api"
import { useState } from "react"
import { leaveToSnapshot, useChat } from "../chat"
import { wasCaught } from "../parts/action"
import { Failure } from "../parts/Problem"
import { Interruption, LeftRunning } from "./Endings"
import { leaving } from "./focus"
import { RefusedOption } from "./RefusedOption"
import { openFailures, Undelivered } from "./Undelivered"
import { endAgent } from "./withdrawing"

export function Problems({ snapshot, working }: { snapshot: ConversationSnapshot; working: boolean }) {
  const chat = useChat()
  const { error, failure, failed, undelivered, waitsFor, readOnly, leftRunning = [] } = snapshot
  const [dismissed, setDismissed] = useState<object[]>([])
  const dismissing = (problem: object) => leaving(() => setDismissed([...dismissed, problem]))
  const hadBegun = failed && failure?.message !== undelivered?.at(-1)?.error.message
  const isInterrupted = hadBegun && !working && reasonOf(failure) === "agent_exited"
  return (
    <>
      {isInterrupted && failure && !dismissed.includes(failure) && (
        <Interruption snapshot={snapshot} error={failure} onDismiss={dismissing(failure)} />
      )}
      <Undelivered snapshot={snapshot} />
      {waitsFor === "options" && <RefusedOption snapshot={snapshot} />}
      {error && !dismissed.includes(error) && !isExplained(error, snapshot) && (
        <Failure error={error} onDismiss={dismissing(error)} />
      )}
      {leftRunning.length > 0 && !working && (
        <LeftRunning
          programs={leftRunning.map(({ program }) => program)}
          onEnd={readOnly ? undefined : () => endAgent(chat).catch(leaveToSnapshot)}
        />
      )}
    </>
  )
}

/** Whether something else on the page already says what `error` does. */
function isExplained(error: Error, snapshot: ConversationSnapshot) {
  if (wasCaught(error) || reasonOf(error) === "not_owner" || Object(Object(error).data).stopped) return true
  const { login, session } = snapshot
  const said = [login, session.error?.error, openFailures(snapshot).at(-1)?.error]
  return said.some((other) => other?.message === error.message)
}
