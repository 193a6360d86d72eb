/** The runtime's token in a browser. It is kept in storage, where reloads and other tabs find it. */

import type { WebSocketRuntimeClient } from "@alwith/api"

const RETRY_MS = 1000
/** What a WebSocket's subprotocol may hold, and so every token. */
const WELL_FORMED = /^[\w!#$%&'*+.^`|~-]+$/

/** The token to connect with. One in the address replaces the stored one, unless the runtime refuses it. */
export async function findToken() {
  // Opening the address of a restarted runtime in this tab changes only the fragment.
  addEventListener("hashchange", () => {
    const token = takeFromAddress()
    if (token) void connectWith(token)
  })
  const offered = takeFromAddress()
  const stored = localStorage.getItem("token")
  if (offered && offered !== stored && (!stored || (await isAccepted(offered)))) localStorage.setItem("token", offered)
  return localStorage.getItem("token")
}

/** Loads the page again with `token`, or gives false if the runtime refuses it. */
export async function connectWith(token: string) {
  if (!(await isAccepted(token))) return false
  localStorage.setItem("token", token)
  location.reload()
  return true
}

/** A socket that is refused looks like one whose runtime is down, so the client alone would try for ever. */
export function closeIfRefused(port: WebSocketRuntimeClient, token: string) {
  port.onConnectionChange(async ({ status }) => {
    if (status === "reconnecting" && !(await isAccepted(token))) port.close()
  })
}

/** The address gets copied and shown, so the token leaves it. */
function takeFromAddress() {
  // A token may hold `+`, which is no space here.
  const fragment = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"))
  const token = fragment.get("token")
  if (!token) return null
  fragment.delete("token")
  history.replaceState(null, "", fragment.size ? `#${fragment}` : location.pathname)
  return token
}

/** Asks over HTTP, where a page can see a refusal. It waits for as long as the runtime is down. */
async function isAccepted(token: string) {
  if (!WELL_FORMED.test(token)) return false
  const request = { method: "HEAD", headers: { authorization: `Bearer ${token}` } }
  for (;;) {
    const response = await fetch("/metrics", request).catch(() => null)
    if (response && response.status < 500) return response.status !== 401
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
  }
}
