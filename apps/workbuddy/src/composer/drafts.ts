/**
 * What has been written and not sent, by conversation id, or under `"new"`. Each window has its own drafts, which
 * survive a reload. One that has none yet begins with the last that any window wrote, so closing one loses nothing.
 */

import { isResourceLink, isText } from "@alwith/api"
import { useSyncExternalStore } from "react"
import { browserStore, tabStore } from "../stored"
import { type Content, isLoaded, loadImage, type Packed, pack } from "./attachments"
import { t } from "./words"

export type { Content }

export interface Draft {
  text: string
  /** Images, and whatever else came back with a prompt. After a reload, an image is its key until it is loaded. */
  attached: Packed
  /** The files that were chosen after `@`. Each is sent for as long as the text names it. */
  mentions: { name: string; uri: string }[]
  /** What the user should know about it. It is not stored. */
  note?: string
}

const EMPTY: Draft = { text: "", attached: [], mentions: [] }
const VERSION = 1

const drafts = new Map<string, Draft>()
const listeners = new Set<() => void>()

function read(key: string): Draft {
  const known = drafts.get(key)
  if (known) return known
  const draft = parse(tabStore.getItem(`draft:${key}`) ?? browserStore.getItem(`draft:${key}`))
  drafts.set(key, draft)
  for (const block of draft.attached) if (!isLoaded(block)) restoreImage(block)
  return draft
}

function parse(stored: string | null): Draft {
  if (!stored) return EMPTY
  try {
    const { version, ...draft } = JSON.parse(stored)
    if (version === VERSION) return draft
  } catch {
    // An earlier release stored the bare text.
  }
  return { ...EMPTY, text: stored }
}

async function restoreImage(imageKey: string) {
  const image = await loadImage(imageKey)
  for (const [key, { attached, note }] of drafts) {
    const at = attached.indexOf(imageKey)
    if (at < 0) continue
    editDraft(key, () => ({
      attached: image ? attached.with(at, image) : attached.toSpliced(at, 1),
      note: image ? note : t.imageLost,
    }))
  }
}

function store(key: string, { text, attached, mentions }: Draft) {
  const name = `draft:${key}`
  const former = tabStore.getItem(name)
  const hasNothing = !text && attached.length === 0
  const stored = hasNothing ? "" : JSON.stringify({ version: VERSION, text, attached: pack(attached), mentions })
  tabStore.setItem(name, stored)
  if (stored) browserStore.setItem(name, stored)
  else if (former === null || browserStore.getItem(name) === former) browserStore.removeItem(name)
}

function subscribe(listener: () => void) {
  listeners.add(listener)
  return () => listeners.delete(listener)
}

export function useDraft(key: string) {
  return useSyncExternalStore(subscribe, () => read(key))
}

export function editDraft(key: string, change: (draft: Draft) => Partial<Draft>) {
  const draft = { ...read(key), note: undefined, ...change(read(key)) }
  try {
    store(key, draft)
  } catch {
    draft.note = t.notKept
  }
  drafts.set(key, draft)
  for (const listener of listeners) listener()
}

/** Whether a text has `@name`, and not merely a longer name that begins so. */
export function mentionsFile(text: string, name: string) {
  const rests = text.split(`@${name}`).slice(1)
  return rests.some((rest) => !/^\.?[\w/-]/.test(rest))
}

export function isEmpty({ text, attached }: Draft) {
  return !text.trim() && attached.length === 0
}

/** Whether it has something to send, and no image of it is still being loaded. */
export function isSendable(draft: Draft) {
  return !isEmpty(draft) && draft.attached.every(isLoaded)
}

/** Empties a draft, and gives it as a prompt. */
export function takeDraft(key: string): Content {
  const { text, attached, mentions } = read(key)
  editDraft(key, () => EMPTY)
  const named = mentions.filter(({ name }) => mentionsFile(text, name))
  return [
    ...(text.trim() ? [{ type: "text" as const, text: text.trim() }] : []),
    ...new Map(named.map(({ name, uri }) => [uri, { type: "resource_link" as const, name, uri }])).values(),
    ...attached.filter(isLoaded),
  ]
}

/** The text of a prompt as the composer has it, in which each linked file is named. */
export function writtenText(content: Content) {
  const text = content.flatMap((block) => (isText(block) ? [block.text] : [])).join("\n")
  const unnamed = content.filter(isResourceLink).filter(({ name }) => !mentionsFile(text, name))
  return [text, ...unnamed.map(({ name }) => `@${name}`)].filter(Boolean).join(" ")
}

/** Puts a prompt into the composer of a conversation (`key` is its id), in front of what is written there. */
export function putBack(key: string, content: Content, note?: string) {
  editDraft(key, ({ text, attached, mentions }) => ({
    text: [writtenText(content), text].filter(Boolean).join("\n\n"),
    attached: [...content.filter((block) => !isText(block) && !isResourceLink(block)), ...attached],
    mentions: [...content.filter(isResourceLink), ...mentions],
    note,
  }))
}

export function putAllBack(key: string, prompts: readonly { content: Content }[], note?: string) {
  for (const { content } of prompts.toReversed()) putBack(key, content, note)
}

/** Moves a draft to another composer, in front of what is written there. */
export function moveDraft(from: string, to: string) {
  const moved = read(from)
  if (!moved.text && moved.attached.length === 0) return
  editDraft(to, ({ text, attached, mentions }) => ({
    text: [moved.text, text].filter(Boolean).join("\n\n"),
    attached: [...moved.attached, ...attached],
    mentions: [...moved.mentions, ...mentions],
  }))
  editDraft(from, () => EMPTY)
}
