/** What is left when a turn has ended badly. */

import type { ConversationSnapshot } from "@alwith/api"
import type { ReactNode } from "react"
import { engineName } from "../names"
import { Problem } from "../parts/Problem"
import { Output } from "../text/Output"

/** The commands that the agent did not end when its turn was stopped. */
export function LeftRunning({ programs, onEnd }: { programs: string[]; onEnd: (() => void) | undefined }) {
  return (
    <Problem title="A command is still running">
      <p>
        Stopping the turn did not end {[...new Set(programs)].join(", ")}. Ending the agent does, and the conversation
        is kept.
      </p>
      {onEnd && (
        <div className="actions">
          <button type="button" onClick={onEnd}>
            End the agent and its commands
          </button>
        </div>
      )}
    </Problem>
  )
}

/** A turn that its agent's end, or the runtime's, cut short. */
export function Interruption({ snapshot, children }: { snapshot: ConversationSnapshot; children: ReactNode }) {
  const { exit, runState, engine } = snapshot
  const restarted = runState?.interruption === "runtime restarted"
  const how = exit?.signal ? ` on ${exit.signal}` : exit?.code ? ` with code ${exit.code}` : ""
  return (
    <Problem title={restarted ? "The runtime restarted during this turn" : `${engineName(engine)} exited${how}`}>
      <p>The conversation is saved. Your next message starts the agent again.</p>
      {exit?.stderr?.length ? (
        <div className="card-body">
          <Output text={exit.stderr.join("\n")} />
        </div>
      ) : null}
      {children}
    </Problem>
  )
}
