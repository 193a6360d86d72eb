/** A row that unfolds, for tools, plans and subagents. */

import { Check, ChevronRight, LoaderCircle, X } from "lucide-react"
import { type ReactNode, useState } from "react"
import { t, wordFor } from "./words"

interface Props {
  className?: string
  icon?: ReactNode
  title: ReactNode
  status?: ReactNode
  /** Unfolds it, unless the user has decided. Only the user folds it again, who may be reading it. */
  open?: boolean
  /** Drawn only while it is unfolded. */
  children: ReactNode
}

export function Card({ className = "card", icon, title, status, open = false, children }: Props) {
  const [chosen, choose] = useState<boolean | null>(open || null)
  if (open && chosen === null) choose(true)
  return (
    <details className={className} open={chosen === true}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a button */}
      <summary
        onClick={(event) => {
          event.preventDefault()
          choose(!chosen)
        }}
      >
        {icon}
        <span className="clip">{title}</span>
        {status}
        <ChevronRight className="chevron" />
      </summary>
      {chosen && <div className="card-body">{children}</div>}
    </details>
  )
}

/** `label` says more exactly how something failed. */
export function Status({ status, label }: { status: string; label?: string | undefined }) {
  const word = label ?? wordFor(t.statuses, status)
  if (!word) {
    return (
      <span className="status">
        <LoaderCircle className="spin" role="img" aria-label={t.statuses.running} />
      </span>
    )
  }
  return (
    <span className={`status is-${status}`}>
      {status === "failed" && <X />}
      {status === "completed" ? <Check role="img" aria-label={word} /> : word}
    </span>
  )
}
