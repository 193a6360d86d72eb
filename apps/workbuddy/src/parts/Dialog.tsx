/** A window over the page. It is open for as long as it is drawn, and gives the focus back when it closes. */

import { X } from "lucide-react"
import { type ReactNode, useId, useLayoutEffect, useRef } from "react"
import { t } from "./words"

interface Props {
  title: string
  /** For content that needs the room, such as a diff. */
  wide?: boolean
  onClose(): void
  children: ReactNode
}

export function Dialog({ title, wide, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null)
  const titleId = useId()
  useLayoutEffect(() => {
    const dialog = ref.current
    dialog?.showModal()
    return () => dialog?.close()
  }, [])
  return (
    <dialog
      ref={ref}
      className={wide ? "wide-dialog" : undefined}
      aria-labelledby={titleId}
      onClose={(event) => event.target === event.currentTarget && onClose()}
    >
      <div className="panel">
        <h2 id={titleId}>{title}</h2>
        {children}
        <button type="button" className="icon small dismiss" aria-label={t.close} onClick={onClose}>
          <X />
        </button>
      </div>
    </dialog>
  )
}
