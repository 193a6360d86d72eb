/** The window: the sidebar beside either a conversation or the page that starts one. */

import type { ConversationList } from "@alwith/api"
import { PanelLeft } from "lucide-react"
import { type KeyboardEvent, useEffect } from "react"
import { usePort } from "../chat"
import { isComposing } from "../parts/keys"
import { needsToken } from "../platform"
import { StartPage } from "../start/StartPage"
import { Banner, Ended, Locked, useTrouble } from "./Connection"
import { ConversationPage, SessionPage } from "./ConversationPage"
import { useDrawer } from "./drawer"
import { visit } from "./hosted"
import { isCalling, titleOf, useList } from "./list"
import { useNotifications } from "./notifications"
import { NothingChosen } from "./ReadOnly"
import { useLinkedSession, useShown } from "./route"
import { Sidebar } from "./Sidebar"
import { t } from "./words"

export function App({ list }: { list: ConversationList }) {
  const trouble = useTrouble(usePort())
  if (needsToken && trouble && trouble !== "reconnecting") return visit.isHosted ? <Ended /> : <Locked refused />
  if (visit.conversationId) return <Shared list={list} conversationId={visit.conversationId} trouble={trouble} />
  return <Window list={list} trouble={trouble} />
}

/** All that a link to one conversation shows. */
function Shared(props: { list: ConversationList; conversationId: string; trouble: string | null }) {
  const [listed] = useList(props.list).items
  useTitle(listed ? `${titleOf(listed)} · WorkBuddy` : "WorkBuddy")
  return (
    <div className="app shared">
      <main>
        <Banner trouble={props.trouble} />
        <ConversationPage conversationId={props.conversationId} />
      </main>
    </div>
  )
}

function useTitle(title: string) {
  useEffect(() => {
    document.title = title
  }, [title])
}

function Window({ list, trouble }: { list: ConversationList; trouble: string | null }) {
  const snapshot = useList(list)
  const shown = useShown()
  const sessionId = useLinkedSession()
  const { isOpen, open, close, opener, firstLink, searchField } = useDrawer()
  useNotifications(list)

  const listed = snapshot.items.find(({ conversationId }) => conversationId === shown)
  const calling = snapshot.items.filter(isCalling)
  const elsewhere = calling.filter((conversation) => conversation !== listed).length
  useTitle(`${calling.length ? `(${calling.length}) ` : ""}${listed ? `${titleOf(listed)} · ` : ""}WorkBuddy`)

  function page() {
    if (shown !== null) return <ConversationPage key={shown} conversationId={shown} />
    if (sessionId !== null) return <SessionPage key={sessionId} sessionId={sessionId} />
    if (visit.onlyWatches) return <NothingChosen />
    return (
      <>
        <header className="bar" />
        {(snapshot.loaded || snapshot.error) && <StartPage recent={snapshot.items.slice(0, 100)} />}
      </>
    )
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isOpen && event.key === "Escape" && !isComposing(event) && !document.querySelector("dialog[open]")) close()
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: Escape closes the drawer from anywhere in it
    <div className={isOpen ? "app drawer-open" : "app"} onKeyDown={onKeyDown}>
      <Sidebar list={list} snapshot={snapshot} firstLink={firstLink} searchField={searchField} onChoose={close} />
      <button type="button" className="scrim" aria-label={t.hideConversations} onClick={close} />
      <main inert={isOpen}>
        <Banner trouble={trouble} />
        <div className="drawer-opener" data-count={elsewhere || undefined}>
          <button
            ref={opener}
            type="button"
            className="icon"
            aria-label={t.showConversations}
            title={elsewhere > 0 ? t.calling(elsewhere) : undefined}
            onClick={open}
          >
            <PanelLeft />
          </button>
        </div>
        {page()}
      </main>
    </div>
  )
}
