/** Which session is shown. It lives in the address, so a reload and the Back button keep it. */

import { useSyncExternalStore } from "react"

export function linkTo(sessionId: string | null) {
  return sessionId === null ? "#new" : `#${new URLSearchParams({ session: sessionId })}`
}

export function show(sessionId: string | null) {
  location.hash = linkTo(sessionId)
}

export function shownSession() {
  return new URLSearchParams(location.hash.slice(1)).get("session")
}

export function useShownSession() {
  return useSyncExternalStore(subscribe, shownSession)
}

/** The folder that this tab's address named, as `#cwd=`. */
export function startingFolder() {
  return sessionStorage.getItem("cwd")
}

const cwd = new URLSearchParams(location.hash.slice(1)).get("cwd")
if (cwd) sessionStorage.setItem("cwd", cwd)

function subscribe(changed: () => void) {
  addEventListener("hashchange", changed)
  return () => removeEventListener("hashchange", changed)
}
