/** One conversation: its header, its transcript, and below that whatever waits for the user. */

import type { ConversationSnapshot } from "@alwith/api"
import { LoaderCircle } from "lucide-react"
import { memo, useEffect, useMemo, useState } from "react"
import { Chat, isWorking, useChat, useConversation, usePort, useSnapshot } from "../chat"
import { Dock } from "../composer/Dock"
import { EarlyKeys } from "../composer/EarlyKeys"
import { engineName } from "../names"
import { Failure } from "../parts/Problem"
import { Review } from "../review/Review"
import { Transcript } from "../transcript/Transcript"
import { Deleted } from "./Deletion"
import { Header } from "./Header"
import { visit } from "./hosted"
import { useInSight } from "./notifications"
import { ReadOnlyDock, ReadOnlyHeader } from "./ReadOnly"
import { linkTo } from "./route"
import { t } from "./words"

export const ConversationPage = memo(function ConversationPage({ conversationId }: { conversationId: string }) {
  const { chat, error } = useConversation(conversationId)
  if (!chat) {
    return (
      <>
        <Opening error={error} />
        {!error && !visit.onlyWatches && <EarlyKeys conversationId={conversationId} />}
      </>
    )
  }
  return (
    <Chat value={chat}>
      <Opened />
    </Chat>
  )
})

/** For the links of earlier releases, which name a session: goes on to its conversation. */
export function SessionPage({ sessionId }: { sessionId: string }) {
  const port = usePort()
  const [error, setError] = useState<Error>()
  useEffect(() => {
    let isShown = true
    port
      .conversationOpen({ sessionId })
      .then(({ conversationId }) => isShown && location.replace(linkTo(conversationId)), setError)
    return () => {
      isShown = false
    }
  }, [port, sessionId])
  return <Opening error={error} />
}

function Opening({ error }: { error?: Error }) {
  return (
    <>
      <header className="bar" />
      <div className="opening">
        {error ? <Failure error={error} /> : <LoaderCircle className="spin" role="img" aria-label={t.opening} />}
      </div>
    </>
  )
}

function Opened() {
  const chat = useChat()
  const latest = useSnapshot(chat)
  // What was shown of a deleted conversation stays, but nothing in it can be acted on.
  const snapshot = useMemo(() => (latest.deleted ? { ...latest, readOnly: true } : latest), [latest])
  const { conversationId, unread, deleted } = snapshot
  const inSight = useInSight(conversationId)

  useEffect(() => {
    if (unread && inSight && !deleted && !visit.onlyWatches) chat.markRead()
  }, [chat, unread, inSight, deleted])

  function below() {
    if (visit.onlyWatches) return <ReadOnlyDock snapshot={snapshot} />
    return deleted ? <Deleted conversationId={conversationId} /> : <Dock snapshot={snapshot} />
  }

  return (
    <>
      {visit.onlyWatches ? <ReadOnlyHeader snapshot={snapshot} /> : <Header snapshot={snapshot} />}
      <Review snapshot={snapshot}>
        <Transcript snapshot={snapshot} />
      </Review>
      {below()}
      <p className="unseen" role="status">
        {announcement(snapshot)}
      </p>
    </>
  )
}

/** For screen readers, which should not hear every chunk. */
function announcement(snapshot: ConversationSnapshot) {
  const { engine, pending, turns } = snapshot
  if (pending.length > 0) return (visit.onlyWatches ? t.waitsForAnswer : t.notice.needsYou)(engineName(engine))
  if (isWorking(snapshot)) return t.notice.working(engineName(engine))
  return turns.length > 0 ? t.notice.unread(engineName(engine)) : ""
}
