/** How the page reaches the runtime and the conversation that it shows. */

import { Conversation, type FrameRuntimeClient, type OpenConversationOptions } from "@alwith/api"
import { createContext, startTransition, use, useEffect, useState } from "react"

/** How many turns a conversation opens with, and "Show earlier turns" adds. */
export const TURNS = 15

/** What WorkBuddy says of itself whenever it opens or imports a conversation. */
export const OPTIONS: OpenConversationOptions = {
  info: { name: "workbuddy", title: "WorkBuddy", version: "1" },
  capabilities: { elicitation: { form: {}, url: {} } },
  turns: TURNS,
}

export const Port = createContext<FrameRuntimeClient | null>(null)
export const Chat = createContext<Conversation | null>(null)

export function usePort() {
  return use(Port) as FrameRuntimeClient
}

/** The conversation on the page. */
export function useChat() {
  return use(Chat) as Conversation
}

/** Has a conversation open for as long as it is shown. That starts no agent, and takes none from anybody. */
export function useConversation(conversationId: string) {
  const port = usePort()
  const [opened, setOpened] = useState<{ chat?: Conversation; error?: Error }>({})
  useEffect(() => {
    const opening = Conversation.open(port, { ...OPTIONS, conversationId })
    opening.then(
      (chat) => setOpened({ chat }),
      (error) => setOpened({ error }),
    )
    return () => {
      opening.then(
        (chat) => chat.close(),
        () => {},
      )
    }
  }, [port, conversationId])
  return opened
}

/** The snapshot, at most once a frame and as a transition, so that typing comes first however fast an agent streams. */
export function useSnapshot(chat: Conversation) {
  const [snapshot, setSnapshot] = useState(chat.snapshot)
  useEffect(() => {
    let frame = 0
    const draw = () => {
      frame ||= requestAnimationFrame(() => {
        frame = 0
        startTransition(() => setSnapshot(chat.snapshot()))
      })
    }
    const unsubscribe = chat.subscribe(draw)
    draw()
    return () => {
      unsubscribe()
      cancelAnimationFrame(frame)
    }
  }, [chat])
  return snapshot
}
