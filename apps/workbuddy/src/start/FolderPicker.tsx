/** Browses the folders of the runtime's machine, which need not be the browser's. */

import type { FolderListing } from "@alwith/api"
import { ArrowUp, Folder, History, House } from "lucide-react"
import { type MouseEvent, useCallback, useRef, useState } from "react"
import { usePort } from "../chat"
import { folderName } from "../names"
import { Dialog } from "../parts/Dialog"
import { isComposing } from "../parts/keys"
import { useAnswer } from "./answer"
import { Refusal } from "./Notes"
import { t } from "./words"

interface Props {
  start: string
  recent: string[]
  onChoose(path: string): void
  onClose(): void
}

export function FolderPicker({ start, recent, onChoose, onClose }: Props) {
  const port = usePort()
  const [path, setPath] = useState(start)
  const [hidden, setHidden] = useState(false)
  const list = useRef<HTMLElement>(null)

  /** A path whose last name is half typed gives the folders that begin so. */
  const look = useCallback(async (): Promise<FolderListing & { begun?: string }> => {
    try {
      return await port.folders({ path: path.trim() })
    } catch (error) {
      const [, parent, begun] = /^(.*[\\/])([^\\/]+)$/.exec(path.trim()) ?? []
      const listing = parent ? await port.folders({ path: parent }).catch(() => null) : null
      const items = listing?.items.filter(({ name }) => name.toLowerCase().startsWith(String(begun).toLowerCase()))
      if (!listing || !items?.length) throw error
      return { ...listing, parent: listing.path, items, begun }
    }
  }, [port, path])
  const { value: listing, error } = useAnswer(look)
  const items = listing?.items.filter(({ name }) => hidden || listing.begun || !name.startsWith("."))

  function choose(chosen: string) {
    onChoose(chosen)
    onClose()
  }

  /** Takes the folder, or completes its name. */
  async function accept() {
    const found = listing ?? (await look().catch(() => null))
    if (found?.begun) setPath(found.items[0]?.path ?? path)
    else if (found) choose(found.path)
  }

  function enter(event: MouseEvent, folder?: string | null) {
    if (!folder) return
    setPath(folder)
    if (list.current?.contains(event.currentTarget)) list.current.focus()
  }

  return (
    <Dialog title={t.chooseFolder} onClose={onClose}>
      <div className="folder-path">
        <input
          className="line-input"
          aria-label={t.path}
          spellCheck={false}
          autoCapitalize="off"
          value={path}
          onChange={(event) => setPath(event.target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || isComposing(event)) return
            event.preventDefault()
            accept()
          }}
        />
        <button type="button" className="icon" aria-label={t.up} onClick={(event) => enter(event, listing?.parent)}>
          <ArrowUp />
        </button>
        <button type="button" className="icon" aria-label={t.home} onClick={(event) => enter(event, "~")}>
          <House />
        </button>
      </div>
      <section ref={list} className="start-rows folder-list" tabIndex={-1} aria-label={t.inside}>
        {items?.map((item) => (
          <button key={item.path} type="button" className="quiet" onClick={(event) => enter(event, item.path)}>
            <Folder /> <span className="clip">{item.name}</span>
          </button>
        ))}
        {items?.length === 0 && <p className="detail">{t.noFolders}</p>}
        {error && <Refusal error={error}>{t.badFolder}</Refusal>}
      </section>
      {recent.length > 0 && (
        <section className="start-rows" aria-label={t.recent}>
          <small>{t.recent}</small>
          {recent.map((folder) => (
            <button key={folder} type="button" className="quiet" onClick={() => choose(folder)}>
              <History /> <span className="clip">{folderName(folder)}</span> <small className="clip">{folder}</small>
            </button>
          ))}
        </section>
      )}
      <div className="actions folder-actions">
        <label className="start-check">
          <input type="checkbox" checked={hidden} onChange={(event) => setHidden(event.target.checked)} />
          {t.showHidden}
        </label>
        <button type="button" className="primary" disabled={Boolean(error || listing?.begun)} onClick={accept}>
          {t.useFolder}
        </button>
      </div>
    </Dialog>
  )
}
