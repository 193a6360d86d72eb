/** What went wrong, and what to do about it. */

import { describeError, isAuthRequired, pathsOf, reasonOf } from "@alwith/api"
import { CircleAlert, X } from "lucide-react"
import type { ReactNode } from "react"
import { advice } from "./advice"
import { t } from "./words"

interface Props {
  title: string
  /** If given, it has a button that closes it. */
  onDismiss?(): void
  children?: ReactNode
}

export function Problem({ title, onDismiss, children }: Props) {
  return (
    <section className="panel problem" role="alert">
      <h2>
        <CircleAlert /> {title}
      </h2>
      {children}
      {onDismiss && (
        <button type="button" className="icon small dismiss" aria-label={t.dismiss} onClick={onDismiss}>
          <X />
        </button>
      )}
    </section>
  )
}

/** What a request rejects with, or the `error` of a turn. */
type Cause = { message: string; data?: unknown }

/** A failure in the user's language. `detail` is in the runtime's or the agent's own words. */
function explain(error: Cause) {
  const reason = reasonOf(error)
  const [title, hint] = (reason && advice[reason]) || [isAuthRequired(error) ? t.loginFailed : t.failed]
  return { title, advice: hint, detail: describeError(error) }
}

/** Draws nothing while there is no error, so `<Failure error={action.error} />` is all that a caller needs. */
export function Failure({ error, children, onDismiss }: { error: Cause | null | undefined } & Omit<Props, "title">) {
  if (!error) return null
  const { title, advice, detail } = explain(error)
  const paths = pathsOf(error)
  return (
    <Problem title={title} onDismiss={onDismiss}>
      {advice && <p>{advice}</p>}
      {paths.length > 0 ? <Paths paths={paths} /> : <p className={advice && "detail"}>{detail}</p>}
      {children}
    </Problem>
  )
}

/** The same as one line of text, for where a panel would be too much. */
export function FailureLine({ error }: { error: Cause | null | undefined }) {
  if (!error) return null
  const { title, detail } = explain(error)
  return (
    <p className="failure-line" role="alert">
      <CircleAlert />
      <span>{t.because(title, detail)}</span>
    </p>
  )
}

const MOST_PATHS = 12

export function Paths({ paths }: { paths: string[] }) {
  return (
    <ul className="paths">
      {paths.slice(0, MOST_PATHS).map((path) => (
        <li key={path}>
          <code>{path}</code>
        </li>
      ))}
      {paths.length > MOST_PATHS && <li>{t.andMore(paths.length - MOST_PATHS)}</li>}
    </ul>
  )
}
