/** The conversations that have the words of a search. Each leads to the turn that has them. */

import type { ConversationInfo } from "@alwith/api"
import { useEffect, useRef, useState } from "react"
import { usePort } from "../chat"
import { folderName } from "../names"
import { useAction } from "../parts/action"
import { FailureLine } from "../parts/Problem"
import { ConversationLink } from "./ConversationLink"
import { folderOf } from "./list"
import { useShown } from "./route"
import { t } from "./words"

const PAGE = 30
/** A search waits for this pause in the typing. */
const PAUSE_MS = 150
/** How much of a snippet is kept before its first word of the search, so that the word is in sight. */
const LEAD = 24

type Found = { text: string; items: ConversationInfo[]; cursor: string | null; error?: Error }

interface Props {
  text: string
  /** The live list, whose titles and states are newer than those that a search gave. */
  listed: readonly ConversationInfo[]
  onChoose(): void
}

export function Results({ text, listed, onChoose }: Props) {
  const port = usePort()
  const shown = useShown()
  const nav = useRef<HTMLElement>(null)
  const [found, setFound] = useState<Found | null>(null)
  const more = useAction()

  useEffect(() => {
    let isWanted = true
    const timer = setTimeout(async () => {
      const page = await port
        .conversations({ text, limit: PAGE })
        .catch((error) => ({ items: [], cursor: null, error }))
      if (isWanted) setFound({ ...page, text })
    }, PAUSE_MS)
    return () => {
      isWanted = false
      clearTimeout(timer)
    }
  }, [port, text])

  useEffect(() => {
    const listening = port.onConversationDeleted(({ conversationId }) =>
      setFound((now) => now && { ...now, items: now.items.filter((item) => item.conversationId !== conversationId) }),
    )
    return () => void listening.then((stop) => stop())
  }, [port])

  async function loadMore({ text, cursor }: Found) {
    const page = await port.conversations({ text, cursor: cursor ?? undefined, limit: PAGE })
    if (page.cursor === null && nav.current?.contains(document.activeElement))
      nav.current.focus({ preventScroll: true })
    setFound((now) => (now?.text === text ? { text, cursor: page.cursor, items: [...now.items, ...page.items] } : now))
  }

  const live = new Map(listed.map((conversation) => [conversation.conversationId, conversation]))
  return (
    <nav ref={nav} aria-label={t.results} aria-busy={found?.text !== text} tabIndex={-1}>
      <p role="status" className={found?.items.length ? "unseen" : undefined}>
        {found && !found.error && t.found(found.items.length)}
      </p>
      {found?.items.map((item) => (
        <ConversationLink
          key={item.conversationId}
          conversation={{ ...item, ...live.get(item.conversationId) }}
          isShown={item.conversationId === shown}
          onChoose={onChoose}
        >
          {item.match && item.match.snippet !== item.title && (
            <Snippet snippet={item.match.snippet} text={found.text} />
          )}
          <small className="clip">{folderName(folderOf(item))}</small>
        </ConversationLink>
      ))}
      <FailureLine error={found?.error ?? more.error} />
      {found?.cursor && (
        <button type="button" className="quiet more" onClick={() => more.run(() => loadMore(found))}>
          {t.moreResults}
        </button>
      )}
    </nav>
  )
}

function Snippet({ snippet, text }: { snippet: string; text: string }) {
  const terms = (text.match(/[\p{L}\p{N}]+/gu) ?? []).sort((a, b) => b.length - a.length)
  const [before = "", ...pieces] = terms.length ? snippet.split(new RegExp(`(${terms.join("|")})`, "iu")) : [snippet]
  const lead = [...before]
  return (
    <small className="snippet">
      {pieces.length > 0 && lead.length > LEAD ? `…${lead.slice(-LEAD).join("").replace(/^\w* /, "")}` : before}
      {/* biome-ignore lint/suspicious/noArrayIndexKey: the pieces have no identity but their place */}
      {pieces.map((piece, index) => (index % 2 === 0 ? <mark key={index}>{piece}</mark> : piece))}
    </small>
  )
}
