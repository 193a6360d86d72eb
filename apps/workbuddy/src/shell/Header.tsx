/** A session's title and folder, what it has used, and its menu. */

import type { ConversationSnapshot, Session } from "@alwith/api"
import { AppWindow, Ellipsis, Pencil, Power, Trash2 } from "lucide-react"
import { type ReactNode, useId, useRef, useState } from "react"
import { useChat } from "../chat"
import { endAgent } from "../composer/sending"
import { openWindow } from "../platform"
import { ChangesButton } from "../review/Changes"
import { useSettings } from "../settings/Settings"
import { titleOf } from "./list"
import { show } from "./route"

interface Props {
  snapshot: ConversationSnapshot
  opener: ReactNode
}

export function Header({ snapshot, opener }: Props) {
  const chat = useChat()
  const title = titleOf(snapshot)
  const elsewhere = snapshot.readOnly
  const onRename = (title: string) => chat.setTitle(title).catch(() => {})
  const onEnd = () => endAgent(chat).catch(() => {})
  const onDelete = () =>
    chat.delete().then(
      () => show(null),
      () => {},
    )
  const [renaming, setRenaming] = useState(false)
  const confirmation = useRef<HTMLDialogElement>(null)
  const settings = useSettings(snapshot)
  const menuId = useId()
  const item = (icon: ReactNode, name: string, onClick: () => void, disabled = false) => (
    <button
      type="button"
      className="quiet"
      disabled={disabled}
      onClick={() => {
        document.getElementById(menuId)?.hidePopover()
        onClick()
      }}
    >
      {icon} {name}
    </button>
  )
  function rename(next: string) {
    setRenaming(false)
    if (next.trim() && next !== title) onRename(next.trim())
  }
  return (
    <header className="bar">
      {opener}
      <hgroup>
        <h1 className="clip">
          {renaming ? (
            <input
              aria-label="Title"
              defaultValue={title}
              ref={select}
              onBlur={(event) => rename(event.target.value)}
              onKeyDown={({ key, currentTarget, nativeEvent }) => {
                if (nativeEvent.isComposing) return
                if (key === "Escape") currentTarget.value = title
                if (key === "Enter" || key === "Escape") currentTarget.blur()
              }}
            />
          ) : (
            title
          )}
        </h1>
        <p className="clip">{snapshot.cwd}</p>
      </hgroup>
      <Usage session={snapshot.session} />
      <ChangesButton snapshot={snapshot} />
      <button type="button" className="icon" aria-label="Conversation menu" popoverTarget={menuId}>
        <Ellipsis />
      </button>
      <div className="menu" id={menuId} popover="auto">
        {item(<Pencil />, "Rename", () => setRenaming(true))}
        {item(<AppWindow />, "Open in a new window", openWindow)}
        {settings.items.map(({ icon, name, open }) => item(icon, name, open))}
        {item(<Power />, "End the agent", onEnd, elsewhere || snapshot.agentId === null)}
        {item(<Trash2 />, "Delete…", () => confirmation.current?.showModal(), elsewhere)}
      </div>
      <dialog ref={confirmation} aria-label="Delete this session?">
        <form method="dialog" className="panel">
          <h2>Delete this session?</h2>
          <p>Its agent ends and its history is erased. Your files stay as they are.</p>
          <div className="actions">
            <button type="submit">Keep it</button>
            <button type="submit" className="danger" onClick={onDelete}>
              Delete
            </button>
          </div>
        </form>
      </dialog>
      {settings.dialog}
    </header>
  )
}

function select(input: HTMLInputElement | null) {
  input?.focus()
  input?.select()
}

function Usage({ session: { usage, cost } }: { session: Session }) {
  const percent = usage?.size ? Math.min(100, Math.round((100 * usage.used) / usage.size)) : null
  return (
    <span
      className={percent !== null && percent >= 80 ? "usage full" : "usage"}
      title={usage ? `${usage.used.toLocaleString()} of ${usage.size.toLocaleString()} tokens` : undefined}
    >
      {percent !== null && (
        <>
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx={8} cy={8} r={6.5} />
            <circle cx={8} cy={8} r={6.5} pathLength={100} strokeDasharray={`${percent} 100`} />
          </svg>
          <span>
            {percent}%<span className="wide"> of context</span>
          </span>
        </>
      )}
      {cost && <span>{`${percent === null ? "" : "· "}${money(cost)}`}</span>}
    </span>
  )
}

function money({ amount, currency }: NonNullable<Session["cost"]>) {
  if (!/^[a-z]{3}$/i.test(currency)) return `${amount} ${currency}`
  return new Intl.NumberFormat(undefined, { style: "currency", currency }).format(amount)
}
