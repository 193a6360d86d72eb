/** The folder under the start page's composer: a path to type, and a way to browse for one. */

import { Folder } from "lucide-react"
import { type ReactNode, useEffect, useState } from "react"
import { FolderPicker } from "./FolderPicker"
import type { ChosenFolder } from "./folder"
import { Refusal } from "./Notes"
import { t } from "./words"

const PAUSE_MS = 600

interface Props {
  folder: ChosenFolder
  recent: string[]
  children: ReactNode
}

export function FolderField({ folder: { path, setPath, listing, error }, recent, children }: Props) {
  const [browsing, setBrowsing] = useState(false)
  // Half a path is no mistake, so a complaint waits for a pause in the typing.
  const [rested, setRested] = useState(path)
  useEffect(() => {
    const timer = setTimeout(setRested, PAUSE_MS, path)
    return () => clearTimeout(timer)
  }, [path])
  const complaint = rested === path && error
  return (
    <>
      <div className="folder">
        <label>
          <Folder />
          <input
            aria-label={t.folder}
            aria-invalid={Boolean(complaint)}
            spellCheck={false}
            autoCapitalize="off"
            value={path}
            onChange={(event) => setPath(event.target.value)}
          />
        </label>
        <button type="button" className="quiet" onClick={() => setBrowsing(true)}>
          {t.browse}
        </button>
        {children}
      </div>
      {complaint && <Refusal error={complaint}>{t.badFolder}</Refusal>}
      {browsing && (
        <FolderPicker
          start={listing?.path ?? "~"}
          recent={recent}
          onChoose={setPath}
          onClose={() => setBrowsing(false)}
        />
      )}
    </>
  )
}
