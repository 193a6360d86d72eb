/** The sessions that an engine keeps itself, to make one of them a conversation. */

import { Conversation, type EngineSession, isAuthRequired, reasonOf } from "@alwith/api"
import { useCallback, useRef, useState } from "react"
import { OPTIONS, usePort } from "../chat"
import { engineName, folderName } from "../names"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Failure } from "../parts/Problem"
import { show } from "../shell/route"
import { language } from "../words"
import { useAnswer } from "./answer"
import { Pending } from "./Notes"
import { t } from "./words"

const PAGE = 20

interface Props {
  engine: string
  cwd?: string
  onLogin(): void
  onClose(): void
}

export function Import({ engine, cwd, onLogin, onClose }: Props) {
  const [onlyHere, setOnlyHere] = useState(false)
  return (
    <Dialog title={t.importFrom(engineName(engine))} onClose={onClose}>
      <p className="detail">{t.importHint}</p>
      {cwd && (
        <label className="start-check">
          <input type="checkbox" checked={onlyHere} onChange={(event) => setOnlyHere(event.target.checked)} />
          {t.onlyHere(folderName(cwd))}
        </label>
      )}
      <Sessions key={String(onlyHere)} engine={engine} cwd={onlyHere ? cwd : undefined} onLogin={onLogin} />
    </Dialog>
  )
}

function Sessions({ engine, cwd, onLogin }: Omit<Props, "onClose">) {
  const port = usePort()
  const read = useCallback(
    (cursor?: string) => port.engineSessions({ launch: { engine }, cwd, cursor, limit: PAGE }),
    [port, engine, cwd],
  )
  const first = useAnswer(read)
  const [later, setLater] = useState<Awaited<ReturnType<typeof read>>[]>([])
  const paging = useAction()
  const opening = useAction()
  const list = useRef<HTMLDivElement>(null)

  const pages = first.value ? [first.value, ...later] : []
  const cursor = pages.at(-1)?.cursor
  // A session that is used between two pages shifts the others, so one may come twice.
  const sessions = new Map(pages.flatMap(({ items }) => items).map((session) => [session.sessionId, session]))
  const error = first.error ?? opening.error ?? paging.error

  async function more(from: string) {
    list.current?.focus()
    setLater([...later, await read(from)])
  }

  async function open({ sessionId, cwd, title, conversationId }: EngineSession) {
    if (conversationId) return show(conversationId)
    const chat = await Conversation.import(port, { ...OPTIONS, sessionId, launch: { engine, cwd } })
    if (title && !chat.snapshot().title) await chat.setTitle(title).catch(() => {})
    chat.close()
    // The user may have closed the dialog and gone on to something else.
    if (list.current) show(chat.conversationId)
  }

  if (reasonOf(first.error) === "unsupported") return <p role="alert">{t.cannotList}</p>
  return (
    <>
      <div ref={list} className="start-rows import-list" tabIndex={-1}>
        {[...sessions.values()].map((session) => (
          <button
            key={session.sessionId}
            type="button"
            className="quiet"
            onClick={() => opening.run(() => open(session))}
          >
            <span className="clip">{session.title || t.untitled}</span>
            <small className="clip" title={session.cwd}>
              {describe(session)}
            </small>
          </button>
        ))}
      </div>
      {first.value && sessions.size === 0 && <p>{t.nothingToImport}</p>}
      {((!first.value && !first.error) || paging.busy) && <Pending>{t.loading}</Pending>}
      {opening.busy && <Pending>{t.importing}</Pending>}
      {error && !isAuthRequired(error) && <Failure error={error} />}
      {isAuthRequired(error) && <p role="alert">{t.logInFirst}</p>}
      <div className="actions">
        {isAuthRequired(error) && (
          <button type="button" className="primary" onClick={onLogin}>
            {t.logIn}
          </button>
        )}
        {cursor && !paging.busy && (
          <button type="button" onClick={() => paging.run(() => more(cursor))}>
            {t.more}
          </button>
        )}
      </div>
    </>
  )
}

function describe({ cwd, updatedAt, conversationId }: EngineSession) {
  const when = updatedAt && new Date(updatedAt).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" })
  return [folderName(cwd), when, conversationId && t.imported].filter(Boolean).join(" · ")
}
