/** Which conversation is shown. It lives in the address, so a reload and the Back button keep it. */

import { useSyncExternalStore } from "react"

export function linkTo(conversationId: string | null, turnId?: string | null) {
  if (conversationId === null) return "#new"
  return `#${new URLSearchParams({ conversation: conversationId, ...(turnId && { turn: turnId }) })}`
}

export function show(conversationId: string | null) {
  location.hash = linkTo(conversationId)
  // The browser's own event comes later, and a key pressed before it would go to the page that is being left.
  dispatchEvent(new HashChangeEvent("hashchange"))
}

/** Takes the turn out of the address, so that a reload no longer goes back to it. */
export function leaveTurn() {
  if (inAddress("turn") !== null) location.replace(linkTo(shown()))
}

export function shown() {
  return inAddress("conversation")
}

export function useShown() {
  return useSyncExternalStore(subscribe, shown)
}

/** The turn that the address points at, as a result of a search does; or null. */
export function useShownTurn() {
  return useSyncExternalStore(subscribe, () => inAddress("turn"))
}

/** The session that a link of an earlier release names, as `#session=`; or null. */
export function useLinkedSession() {
  return useSyncExternalStore(subscribe, () => inAddress("session"))
}

function inAddress(name: string) {
  return new URLSearchParams(location.hash.slice(1)).get(name)
}

function subscribe(changed: () => void) {
  addEventListener("hashchange", changed)
  return () => removeEventListener("hashchange", changed)
}
