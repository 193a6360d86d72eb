/** What the composer offers as one types: commands after `/`, and files after `@`. */

import type { Session } from "@alwith/api"
import { useEffect, useEffectEvent, useState } from "react"
import type { Draft } from "./drafts"
import { t } from "./words"

export type FindFiles = (
  query: string,
) => Promise<{ items: ({ uri: string } & ({ name: string } | { path: string }))[] }>

export interface Suggestion {
  /** What takes the place of the word that is being typed. */
  word: string
  description?: string
  mention?: Draft["mentions"][number]
}

const MOST = 8

function begunCommand(text: string) {
  return /^\/(\S*)$/.exec(text)?.[1]
}

/** Chinese has no spaces, so only what could be the start of an address keeps `@` from being a mention. */
function begunMention(text: string) {
  return /(?<![\w.+/@-])@([^\s@]{0,200})$/.exec(text.slice(-202))?.[1]
}

/** Whether `text` ends in a word for which there may be suggestions. */
export function invitesSuggestions(text: string) {
  return begunCommand(text) !== undefined || begunMention(text) !== undefined
}

/** The suggestions for the word at the end of `text`. `isStale` is true while they are still an earlier word's. */
export function useSuggestions(text: string, commands: Session["commands"], findFiles?: FindFiles) {
  const command = begunCommand(text)
  const query = findFiles && begunMention(text)
  const [found, setFound] = useState<{ query: string; items: Suggestion[] }>()
  const find = useEffectEvent(async (query: string) => (await findFiles?.(query))?.items ?? [])

  useEffect(() => {
    if (query === undefined) return setFound(undefined)
    let isWanted = true
    // Enter waits for the answer, but not for one that a lost connection holds up.
    const patience = setTimeout(() => setFound({ query, items: [] }), 3000)
    const timer = setTimeout(async () => {
      const files = await find(query).catch(() => [])
      clearTimeout(patience)
      const mentions = files.map((file) => ({ name: "path" in file ? file.path : file.name, uri: file.uri }))
      const items = mentions.slice(0, MOST).map((mention) => ({ word: `@${mention.name}`, mention }))
      if (isWanted) setFound({ query, items })
    }, 60)
    return () => {
      isWanted = false
      clearTimeout(timer)
      clearTimeout(patience)
    }
  }, [query])

  if (command !== undefined) return { label: t.commands, typed: text, items: matching(commands, command) }
  if (query === undefined) return { label: "", typed: "", items: [] }
  return { label: t.files, typed: `@${query}`, items: found?.items ?? [], isStale: found?.query !== query }
}

function matching(commands: Session["commands"], typed: string): Suggestion[] {
  const place = (name: string) => name.toLowerCase().indexOf(typed.toLowerCase())
  const found = commands.filter(({ name }) => place(name) >= 0).sort((a, b) => place(a.name) - place(b.name))
  return found.slice(0, MOST).map(({ name, description }) => ({ word: `/${name}`, description }))
}

interface Props {
  id: string
  label: string
  items: Suggestion[]
  chosen: Suggestion
  onChoose(suggestion: Suggestion): void
}

export function Suggestions({ id, label, items, chosen, onChoose }: Props) {
  return (
    <div className="commands" id={id} role="listbox" aria-label={label}>
      {items.map((item, index) => (
        <div
          key={item.word}
          id={`${id}-${index}`}
          role="option"
          tabIndex={-1}
          aria-selected={item === chosen}
          onMouseDown={(event) => {
            event.preventDefault()
            onChoose(item)
          }}
        >
          <code>{item.mention?.name ?? item.word}</code> <span>{item.description}</span>
        </div>
      ))}
    </div>
  )
}
