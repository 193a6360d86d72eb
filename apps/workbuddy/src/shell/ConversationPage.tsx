/** One conversation: its header, its transcript, and below that whatever waits for the user. */

import type { ConversationSnapshot } from "@alwith/api"
import { LoaderCircle } from "lucide-react"
import { type ReactNode, useEffect } from "react"
import { Chat, useChat, useConversation, useSnapshot } from "../chat"
import { Dock } from "../composer/Dock"
import { engineName } from "../names"
import { Failure } from "../parts/Problem"
import { Review } from "../review/Review"
import { Transcript } from "../transcript/Transcript"
import { Header } from "./Header"

interface Props {
  conversationId: string
  /** Opens the sidebar where the window is too narrow to show it. */
  opener: ReactNode
}

export function ConversationPage({ conversationId, opener }: Props) {
  const { chat, error } = useConversation(conversationId)
  if (chat) {
    return (
      <Chat value={chat}>
        <Opened opener={opener} />
      </Chat>
    )
  }
  return (
    <>
      <header className="bar">{opener}</header>
      <div className="start">
        {error ? <Failure error={error} /> : <LoaderCircle className="spin opening" role="img" aria-label="Opening" />}
      </div>
    </>
  )
}

function Opened({ opener }: { opener: ReactNode }) {
  const chat = useChat()
  const snapshot = useSnapshot(chat)
  const { unread } = snapshot

  useEffect(() => {
    if (!unread) return
    const read = () => document.hidden || chat.markRead().catch(() => {})
    read()
    document.addEventListener("visibilitychange", read)
    return () => document.removeEventListener("visibilitychange", read)
  }, [chat, unread])

  return (
    <>
      <Header snapshot={snapshot} opener={opener} />
      <Review snapshot={snapshot}>
        <Transcript snapshot={snapshot} />
      </Review>
      <Dock snapshot={snapshot} />
      <p className="unseen" role="status">
        {announcement(snapshot)}
      </p>
    </>
  )
}

/** For screen readers, which should not hear every chunk. */
function announcement({ engine, pending, turnId, waiting, turns }: ConversationSnapshot) {
  if (pending.length > 0) return `${engineName(engine)} needs your answer.`
  if (turnId !== null || waiting.length > 0) return `${engineName(engine)} is working.`
  return turns.length > 0 ? `${engineName(engine)} has finished.` : ""
}
