/** What a question says. It scrolls as one piece from its start, so the answers below it stay in sight. */

import type { ConversationSnapshot } from "@alwith/api"
import { MessageCircleQuestion, ShieldQuestion } from "lucide-react"
import type { ReactNode } from "react"
import { t } from "./words"

interface Props {
  heading: string
  snapshot: ConversationSnapshot
  children: ReactNode
}

export function Asked({ heading, snapshot: { pending }, children }: Props) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div className="asked" tabIndex={0}>
      <header>
        {pending[0]?.kind === "permission" ? <ShieldQuestion /> : <MessageCircleQuestion />}
        <h2>{heading}</h2>
        {pending.length > 1 && <small>{t.more(pending.length - 1)}</small>}
      </header>
      {children}
    </div>
  )
}
