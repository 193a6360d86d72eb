/** Deleting a conversation, and what is left of one that was deleted elsewhere. */

import { type ConversationSnapshot, pathsOf, reasonOf } from "@alwith/api"
import { Trash2 } from "lucide-react"
import { useEffect, useRef, useState } from "react"
import { usePort } from "../chat"
import { moveDraft, takeDraft } from "../composer/drafts"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Failure, Paths, Problem } from "../parts/Problem"
import { show, shown } from "./route"
import { t } from "./words"

export function DeleteDialog({ snapshot, onClose }: { snapshot: ConversationSnapshot; onClose(): void }) {
  const port = usePort()
  const { conversationId, worktree, waiting } = snapshot
  const { run, busy, error } = useAction()
  const [unsaved, setUnsaved] = useState<string[] | null>(null)
  const [force, setForce] = useState(false)
  const isHeld = unsaved !== null && !force

  async function remove() {
    try {
      // Not `chat.delete`, whose refusal would also be shown on the page behind the dialog.
      await port.conversationDelete({ conversationId, force })
    } catch (error) {
      if (reasonOf(error) === "uncommitted_work") return setUnsaved(pathsOf(error))
      if (reasonOf(error) !== "no_conversation") throw error
    }
    takeDraft(conversationId)
    if (shown() === conversationId) show(null)
  }

  return (
    <Dialog title={t.deleteTitle} onClose={onClose}>
      <p>{worktree ? t.deleteWorktree(worktree.branch) : t.deletePlain}</p>
      {waiting.length > 0 && <p>{t.deleteWaiting(waiting.length)}</p>}
      {unsaved && (
        <Problem title={t.uncommitted}>
          <Paths paths={unsaved} />
        </Problem>
      )}
      {unsaved && (
        <label className="choice">
          <input type="checkbox" checked={force} onChange={(event) => setForce(event.target.checked)} />
          {t.discard}
        </label>
      )}
      <Failure error={error} />
      <div className="actions">
        <button type="button" onClick={onClose}>
          {t.keep}
        </button>
        <button type="button" className="danger" aria-disabled={isHeld || busy} onClick={() => isHeld || run(remove)}>
          {unsaved ? t.deleteAnyway : t.delete}
        </button>
      </div>
    </Dialog>
  )
}

/** Stands in place of the composer. What was being typed there goes along to a new conversation. */
export function Deleted({ conversationId }: { conversationId: string }) {
  const notice = useRef<HTMLDivElement>(null)
  // Not the button: the user may be in the middle of a sentence, and a space would press it.
  useEffect(() => {
    if (document.activeElement === document.body) notice.current?.focus()
  }, [])

  function startAnother() {
    moveDraft(conversationId, "new")
    show(null)
  }

  return (
    <div ref={notice} className="panel deleted" role="alert" tabIndex={-1}>
      <Trash2 />
      <p>{t.deleted}</p>
      <button type="button" className="primary" onClick={startAnother}>
        {t.startAnother}
      </button>
    </div>
  )
}
