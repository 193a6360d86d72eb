/** The runtime's conversations and engines. */

import type { ConversationInfo } from "@alwith/api"
import { useEffect, useState } from "react"
import { usePort } from "../chat"

export function useConversations() {
  const port = usePort()
  const [items, setItems] = useState<ConversationInfo[] | null>(null)
  useEffect(() => {
    const read = () =>
      port.conversations({ limit: 100 }).then(
        (page) => setItems(page.items),
        () => {},
      )
    const listening = port.onRunStates(read)
    read()
    return () => void listening.then((stop) => stop())
  }, [port])
  return items
}

export function titleOf({ title, labels }: { title: string | null; labels: Record<string, string> }) {
  return title || labels.firstPrompt || "New conversation"
}
