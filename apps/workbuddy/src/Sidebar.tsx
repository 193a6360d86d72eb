/** The sessions, newest first, each with what it is doing. */

import { Circle, CircleAlert, Hand, LoaderCircle, SquarePen, SunMoon } from "lucide-react"
import { Fragment, useLayoutEffect, useRef } from "react"
import { linkTo } from "./route"
import { engineName, folderName, type Listed, titleOf } from "./sessions"
import { useStored } from "./stored"

interface Props {
  sessions: Listed[]
  shown: string | null
  /** Whether it was opened over the page, as in a narrow window. */
  drawer: boolean
  showMore?(): void
  onChoose(): void
}

export function Sidebar({ sessions, shown, drawer, showMore, onChoose }: Props) {
  const first = useRef<HTMLAnchorElement>(null)
  useLayoutEffect(() => {
    if (drawer) first.current?.focus()
  }, [drawer])
  return (
    <aside className="sidebar">
      <header>
        <img src="/icon.svg" alt="" width={20} height={20} />
        <strong>WorkBuddy</strong>
        <ThemeButton />
      </header>
      <a ref={first} className="button" href={linkTo(null)} onClick={onChoose}>
        <SquarePen /> New session
      </a>
      <nav aria-label="Sessions">
        {sessions.length === 0 && <p>Your sessions will be kept here.</p>}
        {sessions.map((session, index) => {
          const mark = markOf(session)
          const previous = sessions[index - 1]
          return (
            <Fragment key={session.sessionId}>
              {(!previous || age(previous) !== age(session)) && <h2>{age(session)}</h2>}
              <a
                href={linkTo(session.sessionId)}
                className={mark?.style}
                aria-current={session.sessionId === shown ? "page" : undefined}
                onClick={onChoose}
              >
                <span className="clip">{titleOf(session)}</span>
                {mark && (
                  <span className={`mark ${mark.style}`} role="img" aria-label={mark.name} title={mark.name}>
                    {mark.icon}
                  </span>
                )}
                <small className="clip">
                  {engineName(session.engine)} · {folderName(session.cwd)}
                </small>
              </a>
            </Fragment>
          )
        })}
        {showMore && (
          <button type="button" className="quiet" onClick={showMore}>
            Show older sessions
          </button>
        )}
      </nav>
    </aside>
  )
}

function markOf({ run }: Listed) {
  if (run?.interruption) return { name: "Interrupted", style: "interrupted", icon: <CircleAlert /> }
  if (run?.state === "requires_action") return { name: "Needs you", style: "needs-you", icon: <Hand /> }
  if (run?.state === "running") return { name: "Working", style: "working", icon: <LoaderCircle className="spin" /> }
  if (run?.state === "done") return { name: "Unread", style: "unread", icon: <Circle /> }
}

function age({ updatedAt }: Listed) {
  const days = (new Date().setHours(0, 0, 0, 0) - updatedAt) / 86_400_000
  return days <= 0 ? "Today" : days <= 1 ? "Yesterday" : days <= 7 ? "This week" : "Earlier"
}

/** Goes from the system's theme to the other one, and back. */
function ThemeButton() {
  const [theme, setTheme] = useStored(localStorage, "theme")
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme
  }, [theme])
  function toggle() {
    const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark"
    setTheme(theme === other ? "" : other)
  }
  return (
    <button type="button" className="icon" aria-label="Switch theme" title="Switch theme" onClick={toggle}>
      <SunMoon />
    </button>
  )
}
