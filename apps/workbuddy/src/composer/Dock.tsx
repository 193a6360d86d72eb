/** What stands below the transcript: a problem, a question, the prompts in line, and the composer. */

import { type ConversationSnapshot, reasonOf, textOf } from "@alwith/api"
import { Clock, Eye, LoaderCircle, X } from "lucide-react"
import { useState } from "react"
import { useChat } from "../chat"
import { engineName } from "../names"
import { Failure } from "../parts/Problem"
import { Questions } from "../questions/Questions"
import { isShownInReview } from "../review/context"
import { useEngines } from "../start/engines"
import { Login } from "../start/Login"
import { Composer } from "./Composer"
import { putBack, takeDraft } from "./drafts"
import { Interruption, LeftRunning } from "./Endings"
import { EnginePicker, Options } from "./Options"
import { send } from "./sending"

/** A call that fails is shown from the snapshot's `error`. */
const shown = () => {}

export function Dock({ snapshot }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const engines = useEngines() ?? []
  const { conversationId, session, engine, waiting, login, failure, readOnly, leftRunning = [] } = snapshot
  const [switching, setSwitching] = useState<string | null>(null)
  const [dismissed, dismiss] = useState<Error | null>(null)
  const error = snapshot.error !== dismissed && snapshot.error
  const working = snapshot.turnId !== null || waiting.length > 0

  async function stop() {
    for (const { content } of (await chat.cancel()).toReversed()) putBack(conversationId, content)
  }

  async function switchEngine(name: string) {
    setSwitching(name)
    await chat.switchEngine({ engine: name }).catch(shown)
    setSwitching(null)
  }

  const dismissal = (
    <button type="button" className="icon small dismiss" aria-label="Dismiss" onClick={() => dismiss(snapshot.error)}>
      <X />
    </button>
  )

  return (
    <div className="dock">
      {login && <Login snapshot={snapshot} />}
      {reasonOf(failure) === "agent_exited" && !working && <Interruption snapshot={snapshot}>{dismissal}</Interruption>}
      {error && !isExplained(error, snapshot) && <Failure error={error}>{dismissal}</Failure>}
      {leftRunning.length > 0 && !working && (
        <LeftRunning
          programs={leftRunning.map(({ program }) => program)}
          onEnd={readOnly ? undefined : () => chat.stop().catch(shown)}
        />
      )}
      <Questions snapshot={snapshot} />
      {waiting.length > 0 && (
        <ol className="waiting" aria-label="Waiting prompts">
          {waiting.map(({ id, content }) => (
            <li key={id}>
              <Clock />
              <span className="clip">{textOf(content) || "An image"}</span>
              <button
                type="button"
                className="icon small"
                aria-label="Withdraw"
                onClick={() => chat.withdrawTurn(id).catch(shown)}
              >
                <X />
              </button>
            </li>
          ))}
        </ol>
      )}
      {readOnly ? (
        <div className="panel watching">
          <Eye />
          <p>Another window has this session. You are watching.</p>
          <button type="button" className="primary" onClick={() => chat.takeOver()}>
            Take over
          </button>
        </div>
      ) : (
        <Composer
          draftKey={conversationId}
          placeholder={working ? "Queue a message" : `Message ${engineName(engine)}`}
          commands={session.commands}
          onSend={() => send(chat, takeDraft(conversationId))}
          onStop={working ? stop : undefined}
        >
          <EnginePicker
            engines={engines}
            engine={switching ?? engine}
            disabled={switching !== null}
            onChange={switchEngine}
          />
          {switching ? (
            <span className="pill">
              <LoaderCircle className="spin" /> Starting…
            </span>
          ) : (
            <Options
              options={session.configOptions}
              onChange={(id, value) => chat.setConfigOption(id, value).catch(shown)}
            />
          )}
        </Composer>
      )}
    </div>
  )
}

/** Whether something else on the page already says what `error` does. */
function isExplained(error: Error, { login, runState, session, exit }: ConversationSnapshot) {
  const reason = reasonOf(error)
  if (reason === "not_owner" || isShownInReview(error)) return true
  if (reason === "agent_exited" || reason === "outcome_unknown") {
    return Boolean(runState?.interruption) || exit?.stopped === true
  }
  return error.message === login?.message || error.message === session.error?.error?.message
}
