/** How the page reaches the runtime and the conversation that it shows. */

import {
  Conversation,
  type ConversationSnapshot,
  type FrameRuntimeClient,
  type OpenConversationOptions,
  WebSocketRuntimeClient,
} from "@alwith/api"
import { createContext, use, useCallback, useEffect, useState, useSyncExternalStore } from "react"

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

/** The state of the port's socket, if it has one. It draws again when any port closes. */
export function useConnection(port: FrameRuntimeClient) {
  const socket = port instanceof WebSocketRuntimeClient ? port : null
  const subscribe = useCallback(
    (changed: () => void) => socket?.onConnectionChange(changed) ?? port.onClose(changed),
    [port, socket],
  )
  useSyncExternalStore(subscribe, () => socket?.connection ?? port.closed)
  return socket?.connection
}

/** The conversation on the page. */
export function useChat() {
  return use(Chat) as Conversation
}

/** For the `catch` of a call to the conversation. Its failure is also the snapshot's `error`, which the dock shows. */
export function leaveToSnapshot() {}

/** Whether a turn runs or waits. */
export function isWorking({ turnId, waiting }: ConversationSnapshot) {
  return turnId !== null || waiting.length > 0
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

/** A stream is drawn this often, in milliseconds. Drawing every frame would leave a slow machine no time for keys. */
const PACE = 80

/** The snapshot, paced. A transition would be put off by every key, and then draw seconds of text in one go. */
export function useSnapshot(chat: Conversation) {
  const [snapshot, setSnapshot] = useState(chat.snapshot)
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined
    let unsubscribe = () => {}
    function draw() {
      const drawn = chat.snapshot()
      const drawnAt = performance.now()
      setSnapshot(drawn)
      unsubscribe = chat.subscribe((latest) => {
        if (latest === drawn) return
        // While it has a subscriber, a conversation makes a snapshot for every chunk.
        unsubscribe()
        timer = setTimeout(draw, drawnAt + PACE - performance.now())
      })
    }
    draw()
    return () => {
      unsubscribe()
      clearTimeout(timer)
    }
  }, [chat])
  return snapshot
}
