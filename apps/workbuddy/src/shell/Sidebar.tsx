/** Beside the page, or over it in a narrow window: the conversations, and a search of them. */

import type { ConversationList, ConversationListSnapshot } from "@alwith/api"
import { CircleUser, Search, SquarePen, X } from "lucide-react"
import { type KeyboardEvent, type RefObject, useRef } from "react"
import { isComposing } from "../parts/keys"
import { tabStore, useStored } from "../stored"
import { Folders } from "./Folders"
import { site, visit } from "./hosted"
import { NotificationsButton, ThemeButton } from "./Preferences"
import { Results } from "./Results"
import { linkTo } from "./route"
import { t } from "./words"

interface Props {
  list: ConversationList
  snapshot: ConversationListSnapshot
  firstLink: RefObject<HTMLAnchorElement | null>
  searchField: RefObject<HTMLInputElement | null>
  onChoose(): void
}

export function Sidebar({ list, snapshot, firstLink, searchField, onChoose }: Props) {
  const aside = useRef<HTMLElement>(null)
  const [typed, setTyped] = useStored(tabStore, "search")
  const text = typed.trim()

  function clear() {
    setTyped("")
    searchField.current?.focus()
  }

  /** Results would hide the new conversation, and all that need the user. */
  function beginAnother() {
    setTyped("")
    onChoose()
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event) || !typed) return
    const first = aside.current?.querySelector<HTMLElement>("nav[aria-busy=false] a")
    if (event.key === "Enter") first?.click()
    else if (event.key === "ArrowDown") first?.focus()
    else if (event.key === "Escape") clear()
    else return
    event.preventDefault()
    event.stopPropagation()
  }

  return (
    <aside ref={aside} className="sidebar">
      <header>
        <img src="/icon.svg" alt="" width={20} height={20} />
        <strong>WorkBuddy</strong>
        <NotificationsButton />
        <ThemeButton />
        {site.account && (
          <a className="button icon" href={site.account} aria-label={t.account} title={t.account}>
            <CircleUser />
          </a>
        )}
      </header>
      {!visit.onlyWatches && (
        <a ref={firstLink} className="button" href={linkTo(null)} onClick={beginAnother}>
          <SquarePen /> {t.newConversation}
        </a>
      )}
      <div className="sidebar-search">
        <Search />
        <input
          ref={searchField}
          type="search"
          aria-label={t.searchConversations}
          aria-keyshortcuts="Control+K Meta+K"
          placeholder={t.search}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={onKeyDown}
        />
        {typed && (
          <button type="button" className="icon small" aria-label={t.clearSearch} onClick={clear}>
            <X />
          </button>
        )}
      </div>
      {text ? (
        <Results text={text} listed={snapshot.items} onChoose={onChoose} />
      ) : (
        <Folders list={list} snapshot={snapshot} onChoose={onChoose} />
      )}
    </aside>
  )
}
