/** What went wrong, and what to do about it. */

import { describeError, isAuthRequired, type RuntimeErrorReason, reasonOf } from "@alwith/api"
import { CircleAlert } from "lucide-react"
import type { ReactNode } from "react"

export function Problem({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="panel problem" role="alert">
      <h2>
        <CircleAlert /> {title}
      </h2>
      {children}
    </section>
  )
}

const ADVICE: Partial<Record<RuntimeErrorReason, [title: string, advice: string]>> = {
  unknown_engine: ["This engine is not installed", "Install it and restart the runtime, or choose another engine."],
  spawn_failed: [
    "The agent could not start",
    "Check that the folder exists under that full path, and that the engine is installed.",
  ],
  handshake_timeout: ["The agent does not answer", "Run its command in a terminal to see what it waits for."],
  agent_exited: ["The agent stopped", "Try again, or run its command in a terminal to see why."],
  cancel_unconfirmed: ["The agent does not stop", "Choose “End the agent” in the session's menu, then send again."],
  no_session: ["This session is gone", "It was deleted, or it belongs to another runtime. Start a new one."],
  outcome_unknown: ["The connection broke", "Check whether your last message arrived before you send it again."],
  limit: ["The runtime is at its limit", "End an agent that you no longer need, or send less at once."],
  storage: ["The runtime cannot save", "Free some space on its disk, then try again."],
  unsupported: ["This agent cannot do that", "Switch engine to carry the conversation over to another."],
}

export function Failure({ error, children }: { error: Error; children?: ReactNode }) {
  const reason = reasonOf(error)
  const [title, advice] = (reason && ADVICE[reason]) || [
    isAuthRequired(error) ? "The login failed" : "That did not work",
  ]
  return (
    <Problem title={title}>
      {advice && <p>{advice}</p>}
      <p className={advice && "detail"}>{describeError(error)}</p>
      {children}
    </Problem>
  )
}
