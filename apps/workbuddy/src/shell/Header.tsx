/** A conversation's title and folder, what it has used, and its menu. */

import type { ConversationSnapshot } from "@alwith/api"
import { AppWindow, Ellipsis, GitBranch, Pencil, Power, Trash2 } from "lucide-react"
import { type KeyboardEvent, type ReactNode, useId, useRef, useState } from "react"
import { leaveToSnapshot, useChat } from "../chat"
import { endAgent } from "../composer/withdrawing"
import { useAction } from "../parts/action"
import { isComposing } from "../parts/keys"
import { openWindow } from "../platform"
import { ChangesButton } from "../review/Changes"
import { useSettings } from "../settings/Settings"
import { DeleteDialog } from "./Deletion"
import { folderOf, titleOf } from "./list"
import { Usage } from "./Usage"
import { t } from "./words"

export function Header({ snapshot }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const { readOnly, deleted, agentId, waiting } = snapshot
  const [renaming, setRenaming] = useState(false)
  const [deleting, setDeleting] = useState(false)
  const menuButton = useRef<HTMLButtonElement>(null)
  const menuId = useId()
  const settings = useSettings(snapshot)
  const canEnd = agentId !== null || waiting.length > 0
  const end = () => endAgent(chat).catch(leaveToSnapshot)

  const item = (icon: ReactNode, name: string, onClick: () => void, disabled = false) => (
    <button
      key={name}
      type="button"
      className="quiet"
      disabled={disabled}
      onClick={() => {
        document.getElementById(menuId)?.hidePopover()
        menuButton.current?.focus()
        onClick()
      }}
    >
      {icon} {name}
    </button>
  )

  return (
    <header className="bar">
      <hgroup>
        <h1 className="clip">
          {renaming && !readOnly ? (
            <TitleField
              title={titleOf(snapshot)}
              onLeave={() => menuButton.current?.focus()}
              onDone={() => setRenaming(false)}
            />
          ) : (
            titleOf(snapshot)
          )}
        </h1>
        <Place snapshot={snapshot} />
      </hgroup>
      <Usage session={snapshot.session} />
      {!deleted && <ChangesButton snapshot={snapshot} />}
      <button
        ref={menuButton}
        type="button"
        className="icon"
        aria-label={t.menu}
        disabled={deleted}
        popoverTarget={menuId}
      >
        <Ellipsis />
      </button>
      <div className="menu" id={menuId} popover="auto">
        {item(<Pencil />, t.rename, () => setRenaming(true), readOnly)}
        {item(<AppWindow />, t.newWindow, openWindow)}
        {settings.items.map(({ icon, name, open }) => item(icon, name, open))}
        {item(<Power />, t.endAgent, end, readOnly || !canEnd)}
        {item(<Trash2 />, t.askDelete, () => setDeleting(true), readOnly)}
      </div>
      {deleting && !deleted && <DeleteDialog snapshot={snapshot} onClose={() => setDeleting(false)} />}
      {settings.dialog}
    </header>
  )
}

export function Place({ snapshot }: { snapshot: ConversationSnapshot }) {
  const { worktree } = snapshot
  return (
    <p className="bar-place" title={worktree ? t.inWorktree(snapshot.cwd) : snapshot.cwd}>
      <span className="clip">{folderOf(snapshot)}</span>
      {worktree && (
        <span className="clip">
          <GitBranch role="img" aria-label={t.inWorktree(snapshot.cwd)} /> {worktree.branch}
        </span>
      )}
    </p>
  )
}

/** Leaving it saves. If that fails it stays, with what was typed, and the dock says why. */
function TitleField({ title, onLeave, onDone }: { title: string; onLeave(): void; onDone(): void }) {
  const chat = useChat()
  const [before] = useState(title)
  const { run } = useAction()

  async function save(next: string) {
    // Not against `title`: a field that was left alone must not undo what another window has done meanwhile.
    if (next === before || (await run(() => chat.setTitle(next)))) onDone()
  }

  function onKeyDown(event: KeyboardEvent<HTMLInputElement>) {
    if (isComposing(event) || (event.key !== "Enter" && event.key !== "Escape")) return
    // Or the same Enter would press the button that gets the focus.
    event.preventDefault()
    if (event.key === "Escape") event.currentTarget.value = before
    onLeave()
  }

  return (
    <input
      aria-label={t.title}
      defaultValue={before}
      ref={select}
      onBlur={({ target }) => document.hasFocus() && save(target.value.trim() || before)}
      onKeyDown={onKeyDown}
    />
  )
}

function select(input: HTMLInputElement | null) {
  input?.focus()
  input?.select()
}
