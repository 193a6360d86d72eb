/** What stands below the transcript: a problem, a question, the prompts in line, and the composer. */

import { type Conversation, type ConversationSnapshot, reasonOf, textOf } from "@alwith/api"
import { Clock, Eye, LoaderCircle, X } from "lucide-react"
import { useRef, useState } from "react"
import { Composer } from "./composer/Composer"
import { putBack, takeDraft } from "./composer/drafts"
import { EnginePicker, Options } from "./composer/Options"
import { act, type Conversations, withdrawAll } from "./conversations"
import { Failure, Interruption, LeftRunning, Login } from "./Problem"
import { Question } from "./questions/Question"
import { engineName } from "./sessions"

interface Props {
  conversations: Conversations
  conversation: Conversation
  snapshot: ConversationSnapshot
  engines: string[]
  /** Whether another window owns the agent. */
  elsewhere: boolean
  /** Why a call that is not the conversation's failed. */
  failure: Error | null
}

export function Dock({ conversations, conversation, snapshot, engines, elsewhere, failure }: Props) {
  const { session, engine, pending, waiting, login, runState, leftRunning = [] } = snapshot
  const [switching, setSwitching] = useState<string | null>(null)
  const [dismissed, dismiss] = useState<Error | null>(null)
  const dock = useRef<HTMLDivElement>(null)
  const [question] = pending
  const error = [failure, snapshot.error].find((each) => each && each !== dismissed)
  const working = (snapshot.agentId !== null && session.state !== "idle") || waiting.length > 0

  function stop() {
    withdrawAll(conversation)
    act(conversation, () => conversation.cancel())
  }

  async function switchEngine(name: string) {
    const former = conversation.sessionId
    setSwitching(name)
    if (snapshot.readOnly && snapshot.agentId !== null) await conversation.takeOver().catch(() => {})
    await conversation.switchEngine({ engine: name }).catch(() => {})
    if (conversation.sessionId !== former) putBack(conversation.sessionId, takeDraft(former))
    setSwitching(null)
  }

  function settle() {
    dismiss(error ?? null)
    if (runState?.interruption) conversation.markRead()
  }
  const dismissal = (
    <button type="button" className="icon small dismiss" aria-label="Dismiss" onClick={settle}>
      <X />
    </button>
  )

  return (
    <div className="dock" ref={dock}>
      {login && <Login engine={engine} login={login} onLogin={(input) => conversation.login(input)} />}
      {runState?.interruption && !working && <Interruption snapshot={snapshot}>{dismissal}</Interruption>}
      {error && conversations.port.closed === null && !isExplained(error, snapshot) && (
        <Failure error={error}>{dismissal}</Failure>
      )}
      {leftRunning.length > 0 && !working && (
        <LeftRunning
          programs={leftRunning.map(({ program }) => program)}
          onEnd={elsewhere ? undefined : () => act(conversation, () => conversation.stop())}
        />
      )}
      {question && (
        <Question
          key={question.key}
          request={question}
          session={snapshot.subagents[question.sessionId ?? ""]?.session ?? session}
          more={pending.length - 1}
          onAnswer={
            elsewhere
              ? undefined
              : (answer) => {
                  act(conversation, () => conversation.answer(question.key, answer))
                  if (matchMedia("(hover: hover)").matches) dock.current?.querySelector("textarea")?.focus()
                }
          }
        />
      )}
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
                onClick={() => conversation.withdraw(id)}
              >
                <X />
              </button>
            </li>
          ))}
        </ol>
      )}
      {elsewhere ? (
        <div className="panel watching">
          <Eye />
          <p>Another window has this session. You are watching.</p>
          <button type="button" className="primary" onClick={() => conversation.takeOver()}>
            Take over
          </button>
        </div>
      ) : (
        <Composer
          draftKey={snapshot.sessionId}
          placeholder={working ? "Queue a message" : `Message ${engineName(engine)}`}
          commands={session.commands}
          onSend={() => conversations.send(conversation, takeDraft(snapshot.sessionId))}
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
              onChange={(id, value) => act(conversation, () => conversation.setConfigOption(id, value))}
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
  if (reason === "not_owner") return true
  if (reason === "agent_exited" || reason === "outcome_unknown") {
    return Boolean(runState?.interruption) || exit?.stopped === true
  }
  return error.message === login?.message || error.message === session.error?.error?.message
}
