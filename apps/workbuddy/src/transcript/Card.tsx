/** A row that unfolds, for tools, plans and subagents. */

import { Check, ChevronRight, LoaderCircle, X } from "lucide-react"
import { type ReactNode, useState } from "react"

interface Props {
  className?: string
  icon: ReactNode
  title: ReactNode
  status?: ReactNode
  /** Whether it is unfolded, until the user decides. */
  open?: boolean
  /** Drawn only while it is unfolded. */
  children: ReactNode
}

export function Card({ className = "card", icon, title, status, open = false, children }: Props) {
  const [chosen, choose] = useState<boolean | null>(null)
  const unfolded = chosen ?? open
  return (
    <details className={className} open={unfolded}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a button */}
      <summary
        onClick={(event) => {
          event.preventDefault()
          choose(!unfolded)
        }}
      >
        {icon}
        <span className="clip">{title}</span>
        {status}
        <ChevronRight className="chevron" />
      </summary>
      {unfolded && <div className="card-body">{children}</div>}
    </details>
  )
}

const STATUSES = new Map<string, ReactNode>([
  ["completed", <Check key="" role="img" aria-label="Done" />],
  ["failed", [<X key="" />, "Failed"]],
  ["cancelled", "Stopped"],
  ["denied", "Denied"],
  ["unknown", "Unknown"],
  ["interrupted", "Interrupted"],
  ["waiting", "Waiting"],
])

export function Status({ status }: { status: string }) {
  const known = STATUSES.get(status)
  return (
    <span className={known ? `status is-${status}` : "status"}>
      {known ?? <LoaderCircle className="spin" role="img" aria-label="Running" />}
    </span>
  )
}
