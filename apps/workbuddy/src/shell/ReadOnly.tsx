/** What stands in place of the header, the composer and the start page for somebody who may only watch. */

import type { ConversationSnapshot } from "@alwith/api"
import { Eye, Hand, Trash2 } from "lucide-react"
import { Waiting } from "../composer/Waiting"
import { engineName } from "../names"
import { Failure } from "../parts/Problem"
import { ChangesButton } from "../review/Changes"
import { Place } from "./Header"
import { titleOf } from "./list"
import { Usage } from "./Usage"
import { t } from "./words"

function Mark() {
  return (
    <span className="read-only">
      <Eye /> {t.readOnly}
    </span>
  )
}

export function ReadOnlyHeader({ snapshot }: { snapshot: ConversationSnapshot }) {
  return (
    <header className="bar">
      <hgroup>
        <h1 className="clip">{titleOf(snapshot)}</h1>
        <Place snapshot={snapshot} />
      </hgroup>
      <Usage session={snapshot.session} />
      {!snapshot.deleted && <ChangesButton snapshot={snapshot} />}
      <Mark />
    </header>
  )
}

export function ReadOnlyDock({ snapshot }: { snapshot: ConversationSnapshot }) {
  const { deleted, pending, engine, error } = snapshot
  return (
    <div className="dock">
      <Failure error={error} />
      {pending.length > 0 && (
        <div className="panel watching">
          <Hand />
          <p>{t.waitsForAnswer(engineName(engine))}</p>
        </div>
      )}
      <Waiting snapshot={snapshot} unstored={[]} />
      {deleted && (
        <div className="panel watching" role="alert">
          <Trash2 />
          <p>{t.wasDeleted}</p>
        </div>
      )}
    </div>
  )
}

export function NothingChosen() {
  return (
    <>
      <header className="bar">
        <hgroup />
        <Mark />
      </header>
      <h1 className="opening">{t.chooseOne}</h1>
    </>
  )
}
