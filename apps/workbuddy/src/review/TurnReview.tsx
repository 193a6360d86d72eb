/** What stands under a turn: the files that it changed, and the ways to take it back or try it again. */

import { type ConversationTurn, resend } from "@alwith/api"
import { Info, Pencil, Redo2, RotateCw, Undo2 } from "lucide-react"
import { type ReactNode, use } from "react"
import { useChat } from "../chat"
import { useAction } from "../parts/action"
import { FailureLine } from "../parts/Problem"
import { moveFocusOn, ReviewContext } from "./context"
import { Files, Totals } from "./Files"
import { t } from "./words"

const SHOWN_FILES = 6

/** `children` are further buttons for its row of actions. */
export function TurnReview({ turn, children }: { turn: ConversationTurn; children?: ReactNode }) {
  const chat = useChat()
  const review = use(ReviewContext)
  const retry = useAction()
  const { turnId, prompt, state, moreFiles = 0, filesNote, filesUndone, messagesUndone } = turn
  if (!review || !turnId || state === "running") return children && <div className="turn-actions">{children}</div>

  const files = turn.files ?? []
  const count = files.length + moreFiles
  const canUndo = !messagesUndone || (!filesUndone && count > 0)
  const hasFailed = (state === "failed" || state === "timed_out") && !messagesUndone
  const undone = messagesUndone ? (filesUndone ? t.undone : t.messagesUndone) : filesUndone && t.filesUndone
  const action = (icon: ReactNode, name: string, act: () => void) => (
    <button type="button" className="quiet" disabled={review.working} onClick={act}>
      {icon} {name}
    </button>
  )

  // Nothing is undone, so the agent keeps its memory, and the work that it did before it failed.
  const tryAgain = async () => (await retry.run(() => resend(chat, turnId, { rewind: false }))) && moveFocusOn()

  return (
    <div className="review" data-forgotten={messagesUndone || undefined}>
      {count > 0 && (
        <div className="changed" data-undone={filesUndone || undefined}>
          <header>
            {t.filesChanged(count)} {moreFiles === 0 && <Totals files={files} />}
          </header>
          <Files files={files.slice(0, SHOWN_FILES)} turnId={turnId} />
          {count > SHOWN_FILES && (
            <button type="button" className="quiet" onClick={() => review.open("changes", turnId)}>
              {t.showAll(count)}
            </button>
          )}
        </div>
      )}
      {filesNote && (
        <p className="files-note">
          <Info /> {filesNote}
        </p>
      )}
      <div className="turn-actions">
        {undone && <span className="undone">{undone}</span>}
        {children}
        {!review.readOnly && (
          <>
            {hasFailed && prompt && turnId === review.lastTurnId && action(<RotateCw />, t.retry, tryAgain)}
            {prompt && action(<Pencil />, t.edit, () => review.open("edit", turnId))}
            {canUndo && action(<Undo2 />, t.undo, () => review.open("undo", turnId))}
            {turnId === review.rewoundTo && action(<Redo2 />, t.bringBack, review.bringBack)}
          </>
        )}
      </div>
      <FailureLine error={retry.error} />
    </div>
  )
}
