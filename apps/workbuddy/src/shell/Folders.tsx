/** The conversations by folder. Only the rows in sight are drawn, so their number costs nothing. */

import type { ConversationList, ConversationListSnapshot } from "@alwith/api"
import { defaultRangeExtractor, useVirtualizer } from "@tanstack/react-virtual"
import { ChevronDown, ChevronRight } from "lucide-react"
import { useCallback, useMemo, useRef, useState } from "react"
import { useAction } from "../parts/action"
import { FailureLine } from "../parts/Problem"
import { browserStore, useStored } from "../stored"
import { ConversationLink } from "./ConversationLink"
import { useShown } from "./route"
import { type Row, rowsOf } from "./rows"
import { t } from "./words"

const ROW_PX = 54

interface Props {
  list: ConversationList
  snapshot: ConversationListSnapshot
  onChoose(): void
}

export function Folders({ list, snapshot: { items, loaded, hasMore, error }, onChoose }: Props) {
  const shown = useShown()
  const [closedLines, storeClosed] = useStored(browserStore, "closed-folders")
  const [unfolded, setUnfolded] = useState<string[] | "all">([])
  const [focused, setFocused] = useState<string | null>(null)
  const { run, busy } = useAction()
  const nav = useRef<HTMLElement>(null)

  const closed = useMemo(() => new Set(closedLines.split("\n").filter(Boolean)), [closedLines])
  const rows = useMemo(
    () => rowsOf(items, { shown, closed, showsAll: (folder) => unfolded === "all" || unfolded.includes(folder) }),
    [items, shown, closed, unfolded],
  )
  const focusedIndex = useMemo(() => rows.findIndex(({ key }) => key === focused), [rows, focused])
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => nav.current,
    getItemKey: useCallback((index: number) => rows[index]?.key ?? index, [rows]),
    estimateSize: () => ROW_PX,
    overscan: 10,
    // The row that has the focus stays, however far it scrolls away.
    rangeExtractor: useCallback(
      (range: Parameters<typeof defaultRangeExtractor>[0]) =>
        [...new Set([...defaultRangeExtractor(range), focusedIndex])]
          .filter((index) => index >= 0)
          .sort((a, b) => a - b),
      [focusedIndex],
    ),
  })

  function toggle(folder: string) {
    const next = new Set(closed)
    if (!next.delete(folder)) next.add(folder)
    storeClosed([...next].join("\n"))
  }

  /** For a button that is about to go. */
  const keepFocus = () => nav.current?.focus({ preventScroll: true })

  function unfold(folder: string) {
    keepFocus()
    setUnfolded((before) => (before === "all" ? before : [...before, folder]))
  }

  async function loadMore() {
    setUnfolded("all")
    await list.loadMore()
    if (!list.snapshot().hasMore && nav.current?.contains(document.activeElement)) keepFocus()
  }

  function draw(row: Row) {
    switch (row.kind) {
      case "conversation": {
        const isShown = row.conversation.conversationId === shown
        return <ConversationLink conversation={row.conversation} isShown={isShown} onChoose={onChoose} />
      }
      case "folder":
        return (
          <h2>
            <button
              type="button"
              className="quiet"
              title={row.folder}
              aria-expanded={row.isOpen}
              onClick={() => toggle(row.folder)}
            >
              <span className="clip">{row.name}</span>
              {row.isOpen ? <ChevronDown /> : <ChevronRight />}
            </button>
          </h2>
        )
      case "rest":
        return (
          <button type="button" className="quiet more" onClick={() => unfold(row.folder)}>
            {t.showRest(row.count)}
          </button>
        )
    }
  }

  return (
    <nav ref={nav} aria-label={t.conversations} tabIndex={-1}>
      {loaded && items.length === 0 && !hasMore && <p>{t.noneYet}</p>}
      <div className="sidebar-rows" style={{ height: virtualizer.getTotalSize() }}>
        {virtualizer.getVirtualItems().map(({ index, start }) => {
          const row = rows[index] as Row
          return (
            // biome-ignore lint/a11y/noStaticElementInteractions: it only notes where the focus is
            <div
              key={row.key}
              ref={virtualizer.measureElement}
              data-index={index}
              style={{ top: start }}
              onFocus={() => setFocused(row.key)}
            >
              {draw(row)}
            </div>
          )
        })}
      </div>
      <FailureLine error={error} />
      {(hasMore || error) && (
        <button type="button" className="quiet more" aria-busy={busy} onClick={() => run(loadMore)}>
          {error ? t.tryAgain : t.showOlder}
        </button>
      )}
    </nav>
  )
}
