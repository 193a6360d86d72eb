/** The prompts that have left the composer and that the runtime has not stored yet. They survive a reload. */

import type { OpenConversationOptions } from "@alwith/api"
import { useSyncExternalStore } from "react"
import { browserStore } from "../stored"
import { type Content, type Packed, pack, unpack } from "./attachments"
import { putAllBack } from "./drafts"

export interface Outgoing {
  /** Its turn's id, under which the runtime takes it once however often it is sent. */
  id: string
  /** Its conversation's id, or `"new"` until that is made. */
  key: string
  content: Content
  sentAt: number
  /** How to make its conversation. */
  options?: OpenConversationOptions
  /** Set while only the runtime can tell whether it has arrived. */
  isUnderWay?: boolean
}

type Stored = Omit<Outgoing, "content"> & { version: 1; content: Packed }

let outbox: Outgoing[] = []
const listeners = new Set<() => void>()

export function onOutboxChange(listener: () => void) {
  listeners.add(listener)
  return () => void listeners.delete(listener)
}

function replace(next: Outgoing[]) {
  outbox = next
  for (const listener of listeners) listener()
}

export function outgoing(key: string) {
  return outbox.filter((prompt) => prompt.key === key)
}

export function useOutgoing(key: string) {
  useSyncExternalStore(onOutboxChange, () => outbox)
  return outgoing(key)
}

export function isOutgoing(prompt: Outgoing) {
  return outbox.includes(prompt)
}

/** Adds a prompt, or notes that it has changed. */
export function keep(prompt: Outgoing) {
  const { id, key, sentAt, options } = prompt
  const hasSecrets = options?.mcpServers?.length || options?.launch?.env || options?.launch?.args
  const content = pack(prompt.content)
  try {
    const stored: Stored = { version: 1, id, key, sentAt, content, options: hasSecrets ? undefined : options }
    browserStore.setItem(`outbox:${id}`, JSON.stringify(stored))
  } catch {
    // A prompt that is too long to keep is still sent.
  }
  replace(isOutgoing(prompt) ? [...outbox] : [...outbox, prompt])
}

export function forget(prompt: Outgoing) {
  browserStore.removeItem(`outbox:${prompt.id}`)
  replace(outbox.filter((other) => other !== prompt))
}

/** Moves prompts from the outbox to a composer. */
export function giveBack(prompts: Outgoing[], key: string, note?: string) {
  putAllBack(key, prompts, note)
  for (const prompt of prompts) forget(prompt)
}

/** What former pages left unsent, oldest first. `isWhole` is false if the browser has lost an image of it. */
export function leftOver() {
  const stored = browserStore
    .keys()
    .filter((name) => name.startsWith("outbox:"))
    .map((name): Stored => JSON.parse(browserStore.getItem(name) ?? "{}"))
    .filter(({ version, id }) => version === 1 && !outbox.some((prompt) => prompt.id === id))
    .sort((a, b) => a.sentAt - b.sentAt)
  return Promise.all(
    stored.map(async ({ version, ...rest }) => {
      const prompt: Outgoing = { ...rest, content: await unpack(rest.content) }
      return { prompt, isWhole: prompt.content.length === rest.content.length }
    }),
  )
}
