/** What has been written and not sent, by session id, or under `"new"`. The text survives a reload. */

import { isImage, isText, type MessageItem } from "@alwith/api"
import { useSyncExternalStore } from "react"

export type Content = MessageItem["content"]

export interface Draft {
  text: string
  images: { mimeType: string; data: string }[]
}

const drafts = new Map<string, Draft>()
const listeners = new Set<() => void>()

function read(key: string): Draft {
  const draft = drafts.get(key) ?? { text: sessionStorage.getItem(`draft:${key}`) ?? "", images: [] }
  drafts.set(key, draft)
  return draft
}

function subscribe(listener: () => void) {
  listeners.add(listener)
  return () => listeners.delete(listener)
}

export function useDraft(key: string) {
  return useSyncExternalStore(subscribe, () => read(key))
}

export function editDraft(key: string, change: (draft: Draft) => Partial<Draft>) {
  const draft = { ...read(key), ...change(read(key)) }
  drafts.set(key, draft)
  for (const listener of listeners) listener()
  if (draft.text) sessionStorage.setItem(`draft:${key}`, draft.text)
  else sessionStorage.removeItem(`draft:${key}`)
}

/** Empties a draft, and gives it as a prompt. */
export function takeDraft(key: string): Content {
  const { text, images } = read(key)
  editDraft(key, () => ({ text: "", images: [] }))
  return [
    ...(text.trim() ? [{ type: "text" as const, text: text.trim() }] : []),
    ...images.map(({ mimeType, data }) => ({ type: "image" as const, mimeType, data })),
  ]
}

/** Puts a prompt into the composer of a conversation (`key` is its id), in front of what is written there. */
export function putBack(key: string, content: Content) {
  editDraft(key, ({ text, images }) => ({
    text: [...content.filter(isText).map((block) => block.text), text].filter(Boolean).join("\n\n"),
    images: [...content.filter(isImage), ...images],
  }))
}
