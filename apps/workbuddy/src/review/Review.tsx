/** Surrounds the transcript. It has the dialogs that a turn's buttons open, and the way back from a rewind. */

import "./review.css"
import type { ConversationSnapshot } from "@alwith/api"
import { Redo2 } from "lucide-react"
import { type ReactNode, useMemo, useRef, useState } from "react"
import { flushSync } from "react-dom"
import { isWorking, useChat } from "../chat"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { tabStore, useStored } from "../stored"
import { Changes } from "./Changes"
import { moveFocusOn, ReviewContext, type Reviewing } from "./context"
import { EditPrompt } from "./EditPrompt"
import { RewindFailure, Undo } from "./Undo"
import { t } from "./words"

export function Review({ snapshot, children }: { snapshot: ConversationSnapshot; children: ReactNode }) {
  const chat = useChat()
  const { readOnly, rewind, turns } = snapshot
  // Such as `edit TURN`. A reload opens it again, unless it is an undo, which may have been done meanwhile.
  const [kept, keep] = useStored(tabStore, `review:${chat.conversationId}`)
  const [opened, show] = useState(kept)
  function setOpened(next: string) {
    show(next)
    keep(next.startsWith("undo ") ? "" : next)
  }
  const [, dialog, turnId = ""] = /^(\w+) (.*)/s.exec(opened) ?? []
  const redo = useAction()
  const working = isWorking(snapshot)
  const last = turns.findLast((turn) => turn.turnId)
  const justRewound = rewind && !working && (last?.filesUndone || last?.messagesUndone)
  const lastTurnId = last?.turnId
  const rewoundTo = justRewound ? undefined : rewind?.turnId

  async function bringBack(force = false) {
    if (await redo.run(() => chat.undoRewind({ force }))) moveFocusOn()
  }

  const latest = useRef({ setOpened, bringBack })
  latest.current = { setOpened, bringBack }
  const reviewing = useMemo<Reviewing>(
    () => ({
      readOnly,
      working,
      lastTurnId,
      rewoundTo,
      open: (dialog, turnId) => latest.current.setOpened(`${dialog} ${turnId}`),
      bringBack: () => latest.current.bringBack(),
    }),
    [readOnly, working, lastTurnId, rewoundTo],
  )

  const close = () => setOpened("")
  function done() {
    // The page takes no focus while the dialog is open.
    flushSync(close)
    moveFocusOn()
  }

  return (
    <ReviewContext value={reviewing}>
      {children}
      {justRewound && (
        <div className="rewound">
          <p>{!rewind.files ? t.rewoundMessages : rewind.messages ? t.rewoundBoth : t.rewoundFiles}</p>
          {!readOnly && (
            <button type="button" className="quiet" onClick={() => bringBack()}>
              <Redo2 /> {t.bringBack}
            </button>
          )}
        </div>
      )}
      {redo.error && (
        <Dialog title={t.bringBack} onClose={redo.dismiss}>
          <RewindFailure error={redo.error} onForce={() => bringBack(true)} />
        </Dialog>
      )}
      {dialog === "changes" && <Changes snapshot={snapshot} turnId={turnId} onClose={close} />}
      {dialog === "undo" && !readOnly && <Undo turns={turns} turnId={turnId} onDone={done} onClose={close} />}
      {dialog === "edit" && !readOnly && <EditPrompt turns={turns} turnId={turnId} onDone={done} onClose={close} />}
    </ReviewContext>
  )
}
