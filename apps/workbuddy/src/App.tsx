/** The window: the sidebar beside either a session or the page that starts one. */

import type { Conversation } from "@alwith/api"
import { LoaderCircle, PanelLeft } from "lucide-react"
import { useEffect, useState } from "react"
import { Banner, Locked, useTrouble } from "./Connection"
import type { Conversations } from "./conversations"
import { NewSession } from "./NewSession"
import { Failure } from "./Problem"
import { useShownSession } from "./route"
import { SessionPage } from "./SessionPage"
import { Sidebar } from "./Sidebar"
import { titleOf, useEngines, useSessions } from "./sessions"

export function App({ conversations }: { conversations: Conversations }) {
  const { port } = conversations
  const trouble = useTrouble(port)
  const engines = useEngines(port)
  const { sessions, refresh, showMore } = useSessions(port)
  const shown = useShownSession()
  const { conversation, error } = useConversation(conversations, shown)
  const [drawer, setDrawer] = useState(false)
  const listed = sessions?.find((session) => session.sessionId === shown)
  const calling = sessions?.filter(({ run }) => run?.state === "done" || run?.state === "requires_action").length

  useEffect(() => {
    document.title = `${calling ? `(${calling}) ` : ""}${listed ? `${titleOf(listed)} · ` : ""}WorkBuddy`
  }, [calling, listed])

  if (!engines || !sessions) return trouble && <Locked reason={trouble} />

  const opener = (
    <button type="button" className="icon drawer" aria-label="Show sessions" onClick={() => setDrawer(true)}>
      <PanelLeft />
    </button>
  )
  const shared = { conversations, engines }
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: Escape closes the drawer from anywhere in it
    <div
      className={drawer ? "app drawer-open" : "app"}
      onKeyDown={(event) => event.key === "Escape" && setDrawer(false)}
    >
      <Sidebar
        sessions={sessions}
        shown={shown}
        drawer={drawer}
        showMore={showMore}
        onChoose={() => setDrawer(false)}
      />
      <button type="button" className="scrim" aria-label="Hide sessions" onClick={() => setDrawer(false)} />
      <main>
        <Banner trouble={trouble} />
        {conversation ? (
          <SessionPage
            key={shown}
            {...shared}
            conversation={conversation}
            listed={listed}
            opener={opener}
            onListChanged={refresh}
          />
        ) : (
          <>
            <header className="bar">{opener}</header>
            {shown === null ? (
              <NewSession {...shared} sessions={sessions} />
            ) : (
              <div className="start">
                {error ? (
                  <Failure error={error} />
                ) : (
                  <LoaderCircle className="spin opening" role="img" aria-label="Opening" />
                )}
              </div>
            )}
          </>
        )}
      </main>
    </div>
  )
}

function useConversation(conversations: Conversations, shown: string | null) {
  const [opened, setOpened] = useState<{ shown: string; conversation?: Conversation; error?: Error }>()
  useEffect(() => {
    conversations.tidy(shown)
    if (shown === null) return
    let wanted = true
    Promise.resolve(conversations.find(shown) ?? conversations.open(shown)).then(
      (conversation) => wanted && setOpened({ shown, conversation }),
      (error) => wanted && setOpened({ shown, error }),
    )
    return () => {
      wanted = false
      setOpened(undefined)
    }
  }, [conversations, shown])
  if (opened?.shown === shown) return opened
  return { conversation: shown === null ? undefined : conversations.find(shown), error: undefined }
}
