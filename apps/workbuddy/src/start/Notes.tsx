/** A line that says what is under way, and one that says what went wrong. */

import { describeError } from "@alwith/api"
import { LoaderCircle } from "lucide-react"

export function Pending({ children }: { children: string }) {
  return (
    <p className="pending-note" role="status">
      <LoaderCircle className="spin" /> {children}
    </p>
  )
}

export function Refusal({ error, children }: { error: Error; children: string }) {
  return (
    <p className="refusal" role="alert">
      {children} <small>{describeError(error)}</small>
    </p>
  )
}
