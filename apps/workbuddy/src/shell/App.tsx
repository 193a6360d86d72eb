/** The window: the sidebar beside either a session or the page that starts one. */

import { PanelLeft } from "lucide-react"
import { useEffect, useState } from "react"
import { usePort } from "../chat"
import { StartPage } from "../start/StartPage"
import { Banner, Locked, useTrouble } from "./Connection"
import { ConversationPage } from "./ConversationPage"
import { titleOf, useConversations } from "./list"
import { useShown } from "./route"
import { Sidebar } from "./Sidebar"

export function App() {
  const trouble = useTrouble(usePort())
  const conversations = useConversations()
  const shown = useShown()
  const [drawer, setDrawer] = useState(false)
  const listed = conversations?.find(({ conversationId }) => conversationId === shown)
  const calling = conversations?.filter(({ unread, state }) => unread || state === "requires_action").length

  useEffect(() => {
    document.title = `${calling ? `(${calling}) ` : ""}${listed ? `${titleOf(listed)} · ` : ""}WorkBuddy`
  }, [calling, listed])

  if (!conversations) return trouble && <Locked reason={trouble} />

  const opener = (
    <button type="button" className="icon drawer" aria-label="Show conversations" onClick={() => setDrawer(true)}>
      <PanelLeft />
    </button>
  )
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: Escape closes the drawer from anywhere in it
    <div
      className={drawer ? "app drawer-open" : "app"}
      onKeyDown={(event) => event.key === "Escape" && setDrawer(false)}
    >
      <Sidebar conversations={conversations} shown={shown} drawer={drawer} onChoose={() => setDrawer(false)} />
      <button type="button" className="scrim" aria-label="Hide conversations" onClick={() => setDrawer(false)} />
      <main>
        <Banner trouble={trouble} />
        {shown === null ? (
          <>
            <header className="bar">{opener}</header>
            <StartPage recent={conversations} />
          </>
        ) : (
          <ConversationPage key={shown} conversationId={shown} opener={opener} />
        )}
      </main>
    </div>
  )
}
