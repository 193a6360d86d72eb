/** Calls the user when a conversation needs them or ends while no window has it in sight. Windows agree by Web Locks. */

import type { ConversationInfo, ConversationList } from "@alwith/api"
import { useEffect, useSyncExternalStore } from "react"
import { engineName } from "../names"
import { notificationPermission, notify } from "../platform"
import { ownName } from "../stored"
import { statusOf, titleOf } from "./list"
import { show, shown } from "./route"
import { t } from "./words"

/** The key in `localStorage` that is set while the user wants none. */
export const MUTED = "muted"

export function useNotifications(list: ConversationList) {
  // One window calls. When it closes, the next gets the lock.
  useEffect(() => withLock(ownName("notifier"), "exclusive", () => watch(list)), [list])
}

/** Whether the user is at this window. While they are, every window knows that this conversation is in sight. */
export function useInSight(conversationId: string) {
  const isHere = useSyncExternalStore(onAttentionChange, hasAttention)
  useEffect(() => {
    if (isHere) return withLock(sightLock(conversationId), "shared", () => () => {})
  }, [isHere, conversationId])
  return isHere
}

function watch(list: ConversationList) {
  /** How to take back each notification that is shown. */
  const open = new Map<string, () => void>()
  /** Changes are handled in their order, though each waits for the other windows. */
  let handled = Promise.resolve()

  async function handle(conversation: ConversationInfo, isNews: boolean) {
    const { conversationId, engine } = conversation
    open.get(conversationId)?.()
    open.delete(conversationId)
    const status = statusOf(conversation)
    if (!isNews || status === null || status === "working") return
    if (notificationPermission() !== "granted" || localStorage.getItem(MUTED)) return
    if (await isInSight(conversationId)) return
    const body = t.notice[status](engineName(engine))
    const onClick = () => show(conversationId)
    open.set(conversationId, notify({ title: titleOf(conversation), body, tag: conversationId, onClick }))
  }

  return list.onChange((conversation, before) => {
    // An old conversation joins the list with any change, such as a new title, and its end is no news then.
    const isNews = before ? causeOf(before) !== causeOf(conversation) : statusOf(conversation) === "needsYou"
    const wasRead = before?.unread && !conversation.unread && statusOf(conversation) !== "needsYou"
    if (isNews || wasRead) handled = handled.then(() => handle(conversation, isNews)).catch(reportError)
  })
}

/** Differs for each thing that the user should hear of once. */
function causeOf(conversation: ConversationInfo) {
  const status = statusOf(conversation)
  return status === "needsYou" ? (conversation.questions[0]?.questionId ?? status) : status
}

const sightLock = (conversationId: string) => ownName(`in sight: ${conversationId}`)
const hasAttention = () => !document.hidden && document.hasFocus()

async function isInSight(conversationId: string) {
  if (hasAttention() && shown() === conversationId) return true
  const locks = await navigator.locks?.query()
  return Boolean(locks?.held?.some(({ name }) => name === sightLock(conversationId)))
}

function onAttentionChange(changed: () => void) {
  const events = ["focus", "blur", "visibilitychange"]
  for (const event of events) addEventListener(event, changed)
  return () => {
    for (const event of events) removeEventListener(event, changed)
  }
}

/** Runs `start` once this window has the lock, and gives the function that ends both. Without Web Locks it runs at once. */
function withLock(name: string, mode: LockMode, start: () => () => void) {
  if (!navigator.locks) return start()
  const ending = new AbortController()
  const { signal } = ending
  const hold = async () => {
    if (signal.aborted) return
    const stop = start()
    await new Promise((resolve) => signal.addEventListener("abort", resolve))
    stop()
  }
  navigator.locks.request(name, { mode, signal }, hold).catch((error) => signal.aborted || reportError(error))
  return () => ending.abort()
}
