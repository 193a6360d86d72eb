/** The prompts that have been sent and have not reached the agent, with what they wait for. */

import { type ConversationSnapshot, isResourceLink, isText } from "@alwith/api"
import { ChevronDown, ChevronUp, Clock, Image, Pencil, X } from "lucide-react"
import type { ReactNode } from "react"
import { leaveToSnapshot, useChat, useConnection, usePort } from "../chat"
import { engineName } from "../names"
import { type Content, writtenText } from "./drafts"
import { Editor, useEditing } from "./Editor"
import { leaving } from "./focus"
import type { Outgoing } from "./outbox"
import { withdraw } from "./withdrawing"
import { t } from "./words"

export function Waiting({ snapshot, unstored }: { snapshot: ConversationSnapshot; unstored: Outgoing[] }) {
  const chat = useChat()
  const isOffline = useIsOffline()
  const { waiting, turnId, readOnly } = snapshot
  const editing = useEditing(snapshot)
  const queue = waiting.map(({ id }) => id).filter((id) => id !== turnId)
  const prompts = [...waiting, ...unstored.filter(({ id }) => id !== turnId && !queue.includes(id))]
  if (prompts.length === 0) return null

  function mover(id: string, step: number, label: string, icon: ReactNode) {
    const to = queue.indexOf(id) + step
    const isAtEnd = queue[to] === undefined
    const order = queue.filter((other) => other !== id).toSpliced(to, 0, id)
    // A button that is disabled would drop the focus.
    return (
      <button
        type="button"
        className="icon small"
        aria-label={label}
        aria-disabled={isAtEnd}
        onClick={() => isAtEnd || chat.reorderTurns(order).catch(leaveToSnapshot)}
      >
        {icon}
      </button>
    )
  }

  return (
    <Queue reason={isOffline ? t.waitsFor.connection : reasonToWait(snapshot)}>
      {prompts.map((prompt) => {
        const { id, content } = prompt
        const canAct = !readOnly && id !== turnId
        const isQueued = canAct && queue.includes(id)
        return (
          <li key={id}>
            {isQueued && editing.id === id ? (
              <Editor editing={editing} content={content} />
            ) : (
              <>
                <Summary content={content} />
                {isQueued && queue.length > 1 && mover(id, -1, t.moveUp, <ChevronUp />)}
                {isQueued && queue.length > 1 && mover(id, 1, t.moveDown, <ChevronDown />)}
                {isQueued && (
                  <button
                    type="button"
                    className="icon small"
                    aria-label={t.edit}
                    onClick={() => editing.begin(prompt)}
                  >
                    <Pencil />
                  </button>
                )}
                {canAct && (
                  <button
                    type="button"
                    className="icon small"
                    aria-label={t.withdraw}
                    onClick={leaving(() => withdraw(chat, prompt).catch(leaveToSnapshot))}
                  >
                    <X />
                  </button>
                )}
              </>
            )}
          </li>
        )
      })}
    </Queue>
  )
}

function reasonToWait({ waitsFor, state, turnId, waiting, engine }: ConversationSnapshot) {
  if (waitsFor) return t.waitsFor[waitsFor]
  if (turnId !== null && turnId !== waiting[0]?.id) return t.waitsFor.turn
  return state === "asleep" || state === "starting" ? t.waitsFor.start(engineName(engine)) : t.sending
}

/** The first prompt of a conversation that is still being made. */
export function Starting({ prompts }: { prompts: Outgoing[] }) {
  const isOffline = useIsOffline()
  if (prompts.length === 0) return null
  return (
    <Queue reason={isOffline ? t.waitsFor.connection : t.waitsFor.conversation}>
      {prompts.map(({ id, content }) => (
        <li key={id}>
          <Summary content={content} />
        </li>
      ))}
    </Queue>
  )
}

function Queue({ reason, children }: { reason: string; children: ReactNode }) {
  return (
    <div className="queue">
      <p className="reason" aria-live="polite">
        <Clock /> {reason}
      </p>
      <Prompts label={t.waiting}>{children}</Prompts>
    </div>
  )
}

export function Prompts({ label, children }: { label: string; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <ol className="waiting" aria-label={label} tabIndex={0}>
      {children}
    </ol>
  )
}

export function Summary({ content }: { content: Content }) {
  const text = writtenText(content).slice(0, 1000)
  const attached = content.filter((block) => !isText(block) && !isResourceLink(block)).length
  return (
    <>
      {attached > 0 && <Image role="img" aria-label={t.attachments(attached)} />}
      <span className="clip" title={text}>
        {text || t.attachments(attached)}
      </span>
    </>
  )
}

function useIsOffline() {
  const port = usePort()
  return useConnection(port)?.status === "reconnecting" || port.closed !== null
}
