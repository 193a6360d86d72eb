/** What is left when a turn has ended badly. */

import type { ConversationSnapshot, RuntimeResponseError } from "@alwith/api"
import { useEffect, useState } from "react"
import { useChat, usePort } from "../chat"
import { engineName } from "../names"
import { Problem } from "../parts/Problem"
import { Output } from "../text/Output"
import { leaving } from "./focus"
import { t } from "./words"

const LAST_LINES = 20

/** The commands that the agent did not end when its turn was stopped. */
export function LeftRunning({ programs, onEnd }: { programs: string[]; onEnd: (() => void) | undefined }) {
  return (
    <Problem title={t.stillRunning}>
      <p>{t.leftRunning([...new Set(programs)].join(", "))}</p>
      {onEnd && (
        <div className="actions">
          <button type="button" onClick={leaving(onEnd)}>
            {t.endWithCommands}
          </button>
        </div>
      )}
    </Problem>
  )
}

interface InterruptionProps {
  snapshot: ConversationSnapshot
  error: RuntimeResponseError
  onDismiss(): void
}

/** A turn that its agent's end, or the runtime's, cut short. */
export function Interruption({ snapshot: { exit, engine }, error, onDismiss }: InterruptionProps) {
  const hasCrashed = !Object(error.data).stopped
  return (
    <Problem
      title={hasCrashed ? t.exited(engineName(engine), exit?.signal, exit?.code) : t.runtimeEnded}
      onDismiss={onDismiss}
    >
      <p>{t.saved}</p>
      {hasCrashed && !exit && <p className="detail">{firstLine(error)}</p>}
      {hasCrashed && <LastWords error={error} />}
    </Problem>
  )
}

/** The end of what the agent that `error` names wrote to its stderr. */
export function LastWords({ error: { message } }: { error: RuntimeResponseError }) {
  const port = usePort()
  const { conversationId } = useChat()
  const [text, setText] = useState("")
  useEffect(() => {
    let isWanted = true
    async function read() {
      let lines: string[] = []
      let cursor: string | undefined
      do {
        const page = await port.conversationStderr({ conversationId, cursor })
        const own = page.items.filter(({ agentId }) => message.includes(`${agentId} `))
        lines = [...lines, ...own.map(({ line }) => line)].slice(-LAST_LINES)
        cursor = page.cursor ?? undefined
      } while (cursor && isWanted)
      if (isWanted) setText(lines.join("\n"))
    }
    read().catch(() => {})
    return () => {
      isWanted = false
    }
  }, [port, conversationId, message])
  if (!text) return null
  return (
    <div className="last-words">
      <Output text={text} />
    </div>
  )
}

/** How the agent ended. The rest of the message repeats its last words. */
export function firstLine({ message }: RuntimeResponseError) {
  return message.split("\n", 1)[0]
}
