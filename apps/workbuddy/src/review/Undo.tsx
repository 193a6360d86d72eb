/** The dialog that undoes a turn, and what a rewind offers when it is refused. */

import { type ConversationTurn, type RewindOptions, reasonOf } from "@alwith/api"
import { useEffect, useState } from "react"
import { useChat } from "../chat"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Failure } from "../parts/Problem"
import { t } from "./words"

const SCOPES = {
  both: { files: true, messages: true },
  files: { files: true, messages: false },
  messages: { files: false, messages: true },
}
type Scope = keyof typeof SCOPES

export interface TurnDialog {
  turns: readonly ConversationTurn[]
  turnId: string
  onDone(): void
  onClose(): void
}

/** A turn, and those after it. After a reload, it may lie before the turns that are shown. */
export function useTurnsFrom({ turns, turnId }: TurnDialog) {
  const chat = useChat()
  const at = turns.findIndex((turn) => turn.turnId === turnId)
  useEffect(() => {
    if (at < 0) chat.loadTurn(turnId).catch(() => {})
  }, [chat, turnId, at])
  return at < 0 ? [] : turns.slice(at).filter((turn) => turn.turnId)
}

export function isTakenBack(turn: ConversationTurn, scope: Scope) {
  const { files, messages } = SCOPES[scope]
  return (files && !turn.filesUndone) || (messages && !turn.messagesUndone)
}

export function Undo(props: TurnDialog) {
  const { turnId, onDone, onClose } = props
  const chat = useChat()
  const action = useAction()
  const [scope, setScope] = useState<Scope>("both")
  const [turn, ...later] = useTurnsFrom(props)
  if (!turn) return null

  async function undo(options: RewindOptions = {}) {
    if (await action.run(() => chat.rewind(turnId, { ...SCOPES[scope], ...options }))) onDone()
  }

  return (
    <Dialog title={t.undoTitle} onClose={onClose}>
      <p>{t.undoAlso(later.filter((each) => isTakenBack(each, scope)).length)}</p>
      <fieldset aria-label={t.whatToUndo} className="scopes">
        {(Object.keys(SCOPES) as Scope[]).map((each) => (
          <label key={each}>
            <input
              type="radio"
              name="scope"
              checked={each === scope}
              onChange={() => {
                setScope(each)
                action.dismiss()
              }}
            />
            <span>
              {t.scopes[each][0]} <small>{t.scopes[each][1]}</small>
            </span>
          </label>
        ))}
      </fieldset>
      <RewindFailure
        error={action.error}
        onForce={() => undo({ force: true })}
        onKeepFiles={() => undo(SCOPES.messages)}
      />
      <div className="actions">
        <button type="button" onClick={onClose}>
          {t.cancel}
        </button>
        <button type="button" className="primary" aria-busy={action.busy} onClick={() => undo()}>
          {t.undo}
        </button>
      </div>
    </Dialog>
  )
}

interface FailureProps {
  error: Error | null
  onForce(): void
  onKeepFiles?(): void
}

export function RewindFailure({ error, onForce, onKeepFiles }: FailureProps) {
  const reason = reasonOf(error)
  return (
    <Failure error={error}>
      {(reason === "files_changed" || reason === "no_checkpoint") && (
        <div className="actions">
          {onKeepFiles && (
            <button type="button" onClick={onKeepFiles}>
              {t.keepFiles}
            </button>
          )}
          {reason === "files_changed" && (
            <button type="button" className="danger" onClick={onForce}>
              {t.force}
            </button>
          )}
        </div>
      )}
    </Failure>
  )
}
