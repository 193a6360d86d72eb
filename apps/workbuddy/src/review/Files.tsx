/** A list of changed files. Each fetches its diff when it is unfolded. */

import { type FileChange, type FileDiff, reasonOf } from "@alwith/api"
import { ChevronRight } from "lucide-react"
import { memo, useEffect, useState } from "react"
import { useChat } from "../chat"
import { FailureLine } from "../parts/Problem"
import { Patch } from "../text/Patch"
import { t } from "./words"

/** Without a `turnId`, the diffs are those of the whole conversation. */
export function Files({ files, turnId }: { files: readonly FileChange[]; turnId: string | undefined }) {
  return (
    <ul className="changed-files">
      {files.map((file) => (
        <File key={file.path} file={file} turnId={turnId} />
      ))}
    </ul>
  )
}

interface Props {
  file: FileChange
  turnId: string | undefined
}

const File = memo(({ file, turnId }: Props) => {
  const [open, setOpen] = useState(false)
  return (
    <li>
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <ChevronRight className="chevron" />
          <code>{file.path}</code>
          {file.status !== "modified" && <small>{t[file.status]}</small>}
          <Totals files={[file]} />
        </summary>
        {open && <Difference file={file} turnId={turnId} />}
      </details>
    </li>
  )
})

export function Totals({ files }: { files: readonly FileChange[] }) {
  const added = files.reduce((sum, file) => sum + (file.added ?? 0), 0)
  const removed = files.reduce((sum, file) => sum + (file.removed ?? 0), 0)
  return (
    <span className="totals">
      {added > 0 && <span className="added">+{added}</span>}
      {removed > 0 && <span className="removed">−{removed}</span>}
    </span>
  )
}

function Difference({ file, turnId }: Props) {
  const chat = useChat()
  const [{ diff, error }, setRead] = useState<{ diff?: FileDiff; error?: Error }>({})
  // A list that was read anew has new `file`s, whose diffs may have changed too.
  useEffect(() => {
    let wanted = true
    chat.diff(file.path, turnId).then(
      (diff) => wanted && setRead({ diff }),
      (error) => wanted && setRead({ error }),
    )
    return () => {
      wanted = false
    }
  }, [chat, file, turnId])

  if (reasonOf(error) === "no_checkpoint") return <p>{t.diffRemoved}</p>
  if (error) return <FailureLine error={error} />
  if (!diff) return <p>{t.loading}</p>
  if (diff.kind !== "text") return <p>{diff.kind === "binary" ? t.binary : t.tooLarge}</p>
  return <Patch path={file.path} patch={diff.patch ?? ""} />
}
