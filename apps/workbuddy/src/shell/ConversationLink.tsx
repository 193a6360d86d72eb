/** A conversation in the sidebar, with a mark for what it is doing. */

import type { ConversationInfo } from "@alwith/api"
import { Circle, CircleAlert, GitBranch, Hand, LoaderCircle } from "lucide-react"
import { type MouseEvent, memo, type ReactNode } from "react"
import { engineName } from "../names"
import { showFound } from "../transcript/Scroller"
import { language } from "../words"
import { type Status, statusOf, titleOf } from "./list"
import { linkTo } from "./route"
import { t } from "./words"

const ICONS: Record<Status, ReactNode> = {
  needsYou: <Hand />,
  working: <LoaderCircle className="spin" />,
  failed: <CircleAlert />,
  unread: <Circle />,
}

interface Props {
  conversation: ConversationInfo
  isShown: boolean
  onChoose(): void
  /** What stands below the title, in place of the engine and the time. */
  children?: ReactNode
}

export const ConversationLink = memo(function ConversationLink({ conversation, isShown, onChoose, children }: Props) {
  const { conversationId, engine, worktree, unread, updatedAt, match } = conversation
  const status = statusOf(conversation)

  function onClick({ currentTarget }: MouseEvent<HTMLAnchorElement>) {
    // A link to the present address changes nothing that the transcript would notice.
    if (currentTarget.href === location.href) showFound()
    onChoose()
  }

  return (
    <a
      href={linkTo(conversationId, match?.turnId)}
      className={unread ? "unread" : undefined}
      aria-current={isShown ? "page" : undefined}
      onClick={onClick}
    >
      <span className="clip">{titleOf(conversation)}</span>
      {status && (
        <span className="mark" data-status={status} role="img" aria-label={t.status[status]} title={t.status[status]}>
          {ICONS[status]}
        </span>
      )}
      {children ?? (
        <small className="clip">
          {engineName(engine)} · {when(updatedAt)}
          {worktree && (
            <>
              {" · "}
              <GitBranch /> {worktree.branch}
            </>
          )}
        </small>
      )}
    </a>
  )
})

const TIME = new Intl.DateTimeFormat(language, { timeStyle: "short" })
const DAY = new Intl.DateTimeFormat(language, { month: "short", day: "numeric" })
const DATE = new Intl.DateTimeFormat(language, { dateStyle: "medium" })

function when(time: number) {
  const [then, now] = [new Date(time), new Date()]
  if (then.toDateString() === now.toDateString()) return TIME.format(then)
  return (then.getFullYear() === now.getFullYear() ? DAY : DATE).format(then)
}
