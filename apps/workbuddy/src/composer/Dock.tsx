/** What stands below the transcript: a problem, a question, the queued prompts, and the composer. */

import type { ConversationSnapshot } from "@alwith/api"
import { Eye } from "lucide-react"
import { useEffect, useRef } from "react"
import { isWorking, leaveToSnapshot, useChat, usePort } from "../chat"
import { engineName } from "../names"
import { useAction } from "../parts/action"
import { Failure } from "../parts/Problem"
import { Questions } from "../questions/Questions"
import { SecretsNeeded } from "../settings/SecretsNeeded"
import { Login } from "../start/Login"
import { useDrops } from "./Attached"
import { Composer } from "./Composer"
import { takeDraft } from "./drafts"
import { useOutgoing } from "./outbox"
import { Pickers } from "./Pickers"
import { Problems } from "./Problems"
import { send } from "./sending"
import { Waiting } from "./Waiting"
import { recover, stopTurn } from "./withdrawing"
import { t } from "./words"

export function Dock({ snapshot }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const { conversationId, session, engine, state, withdrawn, readOnly } = snapshot
  const unstored = useOutgoing(conversationId)
  const wake = useWake(snapshot)
  const working = isWorking(snapshot) || unstored.length > 0
  const hasNoOptions = state === "asleep" && snapshot.sessionId === "" && !working
  useEffect(() => recover(conversationId, withdrawn), [conversationId, withdrawn])

  return (
    <div className="dock">
      <Login snapshot={snapshot} />
      <Problems snapshot={snapshot} working={working} />
      <SecretsNeeded snapshot={snapshot} />
      <Questions snapshot={snapshot} />
      <Waiting snapshot={snapshot} unstored={unstored} />
      {readOnly ? (
        <Watching conversationId={conversationId} />
      ) : (
        <Composer
          draftKey={conversationId}
          placeholder={working ? t.queue : t.messageTo(engineName(engine))}
          commands={session.commands}
          findFiles={(query) => chat.findFiles(query)}
          onOptions={hasNoOptions ? () => chat.wake().catch(leaveToSnapshot) : undefined}
          onType={wake}
          onSend={() => send(chat.snapshot(), takeDraft(conversationId))}
          onStop={working ? () => stopTurn(chat).catch(leaveToSnapshot) : undefined}
        >
          <Pickers snapshot={snapshot} />
        </Composer>
      )}
    </div>
  )
}

/** Starts a sleeping agent while the user types. It tries once for each sleep, and leaves it to the prompt to say why not. */
function useWake({ conversationId, state, waitsFor }: ConversationSnapshot) {
  const port = usePort()
  const hasTried = useRef(false)
  useEffect(() => {
    if (state === "idle" || state === "running") hasTried.current = false
  }, [state])
  return () => {
    if (state !== "asleep" || waitsFor !== null || hasTried.current) return
    hasTried.current = true
    port.conversationWake({ conversationId }).catch(() => {})
  }
}

function Watching({ conversationId }: { conversationId: string }) {
  const port = usePort()
  const { run, error } = useAction()
  useDrops(null)

  /** Ends the other client's claim and keeps none, so that every window can act, and the agent can sleep. */
  async function takeOver() {
    const owner = "take-over"
    // The claim holds even if this fails, as it does when the agent wants a login.
    await port.conversationClaim({ conversationId, force: true, owner }).finally(() => port.detachOwner(owner))
  }

  return (
    <>
      <Failure error={error} />
      <div ref={catchFocus} className="panel watching" tabIndex={-1}>
        <Eye />
        <p>{t.watching}</p>
        <button type="button" className="primary" onClick={() => run(takeOver)}>
          {t.takeOver}
        </button>
      </div>
    </>
  )
}

/** The composer may have had the focus. The button does not get it, since the next space would press it. */
function catchFocus(panel: HTMLElement | null) {
  if (document.activeElement === document.body) panel?.focus()
}
