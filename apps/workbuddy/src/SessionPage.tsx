/** One session: its header, its transcript, and below that whatever waits for the user. */

import type { Conversation, ConversationSnapshot } from "@alwith/api"
import { type ReactNode, useEffect, useState } from "react"
import { type Conversations, TURNS, useSnapshot } from "./conversations"
import { Dock } from "./Dock"
import { Header } from "./Header"
import { linkTo, show } from "./route"
import { engineName, type Listed, titleOf } from "./sessions"
import { Transcript } from "./transcript/Transcript"

interface Props {
  conversations: Conversations
  conversation: Conversation
  engines: string[]
  listed: Listed | undefined
  /** Opens the sidebar where the window is too narrow to show it. */
  opener: ReactNode
  onListChanged(): void
}

export function SessionPage({ conversations, conversation, engines, listed, opener, onListChanged }: Props) {
  const snapshot = useSnapshot(conversation)
  const { sessionId, runState, readOnly, agentId } = snapshot
  const [failure, setFailure] = useState<Error | null>(null)
  const elsewhere = readOnly && agentId !== null && Boolean(runState?.owner)

  // Switching engine goes on in a new session.
  useEffect(() => {
    if (sessionId) location.replace(linkTo(sessionId))
  }, [sessionId])

  const unread = runState?.state === "done" ? runState.version : undefined
  useEffect(() => {
    if (unread === undefined) return
    const read = () => document.hidden || conversation.markRead()
    read()
    document.addEventListener("visibilitychange", read)
    return () => document.removeEventListener("visibilitychange", read)
  }, [conversation, unread])

  const change = (work: Promise<unknown>) => work.then(onListChanged, setFailure)
  return (
    <>
      <Header
        snapshot={snapshot}
        title={listed ? titleOf(listed) : (snapshot.title ?? "New session")}
        opener={opener}
        elsewhere={elsewhere}
        onRename={(title) => change(conversations.port.setSessionTitle(sessionId, title, true))}
        onEnd={() => change(conversations.port.stopSession(sessionId))}
        onDelete={() => change(conversations.erase(conversation).then(() => show(null)))}
      />
      <Transcript snapshot={snapshot} onEarlier={() => conversation.loadEarlier(TURNS)} />
      <Dock
        conversations={conversations}
        conversation={conversation}
        snapshot={snapshot}
        engines={engines}
        elsewhere={elsewhere}
        failure={failure}
      />
      <p className="unseen" role="status">
        {announcement(snapshot)}
      </p>
    </>
  )
}

/** For screen readers, which should not hear every chunk. */
function announcement({ engine, pending, session, turns }: ConversationSnapshot) {
  if (pending.length > 0) return `${engineName(engine)} needs your answer.`
  if (session.state !== "idle") return `${engineName(engine)} is working.`
  return turns.length > 0 ? `${engineName(engine)} has finished.` : ""
}
