/** The sessions, newest first, each with what it is doing. */

import type { ConversationInfo as Listed } from "@alwith/api"
import { Circle, CircleAlert, Hand, LoaderCircle, SquarePen, SunMoon } from "lucide-react"
import { Fragment, useLayoutEffect, useRef } from "react"
import { engineName, folderName } from "../names"
import { useStored } from "../stored"
import { titleOf } from "./list"
import { linkTo } from "./route"

interface Props {
  conversations: Listed[]
  shown: string | null
  /** Whether it was opened over the page, as in a narrow window. */
  drawer: boolean
  onChoose(): void
}

export function Sidebar({ conversations: sessions, shown, drawer, onChoose }: Props) {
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
        <SquarePen /> New conversation
      </a>
      <nav aria-label="Conversations">
        {sessions.length === 0 && <p>Your sessions will be kept here.</p>}
        {sessions.map((session, index) => {
          const mark = markOf(session)
          const previous = sessions[index - 1]
          return (
            <Fragment key={session.conversationId}>
              {(!previous || age(previous) !== age(session)) && <h2>{age(session)}</h2>}
              <a
                href={linkTo(session.conversationId)}
                className={mark?.style}
                aria-current={session.conversationId === shown ? "page" : undefined}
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
      </nav>
    </aside>
  )
}

function markOf({ state, failed, unread }: Listed) {
  if (failed) return { name: "Interrupted", style: "interrupted", icon: <CircleAlert /> }
  if (state === "requires_action") return { name: "Needs you", style: "needs-you", icon: <Hand /> }
  if (state === "running") return { name: "Working", style: "working", icon: <LoaderCircle className="spin" /> }
  if (unread) return { name: "Unread", style: "unread", icon: <Circle /> }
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
