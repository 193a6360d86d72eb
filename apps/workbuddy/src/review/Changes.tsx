/** All the files that a conversation has changed, or one of its turns. */

import type { Changes as ChangeList, ConversationSnapshot } from "@alwith/api"
import { FileDiff, Info } from "lucide-react"
import { useEffect, useState } from "react"
import { useChat } from "../chat"
import { Dialog } from "../parts/Dialog"
import { Failure } from "../parts/Problem"
import { tabStore, useStored } from "../stored"
import { Commit } from "./Commit"
import { Files, Totals } from "./Files"
import { t } from "./words"

/** How many rows are drawn at first, and "Show more" adds. */
const PAGE = 200

/** For the header. */
export function ChangesButton({ snapshot }: { snapshot: ConversationSnapshot }) {
  const [open, setOpen] = useStored(tabStore, `changes:${snapshot.conversationId}`)
  return (
    <>
      <button
        type="button"
        className="icon changes"
        aria-label={t.changes}
        title={t.changes}
        onClick={() => setOpen("1")}
      >
        <FileDiff />
      </button>
      {open && <Changes snapshot={snapshot} onClose={() => setOpen("")} />}
    </>
  )
}

interface Props {
  snapshot: ConversationSnapshot
  turnId?: string
  onClose(): void
}

export function Changes({ snapshot, turnId, onClose }: Props) {
  const chat = useChat()
  const [{ changes, error }, setRead] = useState<{ changes?: ChangeList; error?: Error }>({})
  const lastRecorded = snapshot.turns.findLast((turn) => turn.files)?.turnId
  const rewindId = snapshot.rewind?.rewindId
  // biome-ignore lint/correctness/useExhaustiveDependencies: the list is read again after each turn and each rewind
  useEffect(() => {
    let wanted = true
    chat.changes(turnId).then(
      (changes) => wanted && setRead({ changes }),
      (error) => wanted && setRead({ error }),
    )
    return () => {
      wanted = false
    }
  }, [chat, turnId, lastRecorded, rewindId])

  // A worktree's commit takes the user's own edits too, which the list does not have.
  const mayHaveWork = error || changes?.files.length || (changes && snapshot.worktree)
  return (
    <Dialog title={turnId ? t.turnChanges : t.allChanges} wide onClose={onClose}>
      <Failure error={error} />
      {changes ? <List changes={changes} turnId={turnId} /> : !error && <p className="detail">{t.loading}</p>}
      {!turnId && !snapshot.readOnly && mayHaveWork ? <Commit branch={snapshot.worktree?.branch} /> : null}
    </Dialog>
  )
}

function List({ changes: { files, note }, turnId }: { changes: ChangeList; turnId: string | undefined }) {
  const [filter, setFilter] = useState("")
  const [shown, setShown] = useState(PAGE)
  const wanted = filter.trim().toLowerCase()
  const matches = wanted ? files.filter(({ path }) => path.toLowerCase().includes(wanted)) : files
  return (
    <>
      {files.length > 12 && (
        <input
          type="search"
          className="review-text"
          aria-label={t.filter}
          placeholder={t.filter}
          value={filter}
          onChange={(event) => {
            setFilter(event.target.value)
            setShown(PAGE)
          }}
        />
      )}
      {files.length === 0 ? (
        <p className="detail">{t.noChanges}</p>
      ) : (
        <div className="changed all">
          <header>
            {wanted ? t.filesMatch(matches.length, files.length) : t.filesChanged(files.length)}
            <Totals files={matches} />
          </header>
          <Files files={matches.slice(0, shown)} turnId={turnId} />
          {matches.length > shown && (
            <button type="button" className="quiet" onClick={() => setShown(shown + PAGE)}>
              {t.showMore(matches.length - shown)}
            </button>
          )}
        </div>
      )}
      {note && (
        <p className="files-note">
          <Info /> {note}
        </p>
      )}
    </>
  )
}
