/**
 * A token that was given in the address, or typed. A runtime's is kept where reloads and other tabs find it. A server's
 * names one of many users, so it stays in its tab.
 */

import type { WebSocketRuntimeClient } from "@alwith/api"
import { claimsOf } from "./claims"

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
  const stored = storedToken()
  if (offered && offered !== stored && (!stored || (await isAccepted(offered)))) store(offered)
  return storedToken()
}

function storedToken() {
  return sessionStorage.getItem("token") ?? localStorage.getItem("token")
}

function store(token: string) {
  sessionStorage.removeItem("token")
  const storage = claimsOf(token) ? sessionStorage : localStorage
  storage.setItem("token", token)
}

/** This page's address for another window, which cannot see a token that stays in this tab. */
export function addressForAnotherWindow() {
  const address = new URL(location.href)
  const token = sessionStorage.getItem("token")
  if (token) address.hash += `&token=${token}`
  return address
}

/** Loads the page again with `token`, or gives false if the runtime refuses it. */
export async function connectWith(token: string) {
  if (!(await isAccepted(token))) return false
  store(token)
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
  // A server answers only on the socket. Falling back to the stored token would show another user's conversations.
  if (claimsOf(token)) return true
  const request = { method: "HEAD", headers: { authorization: `Bearer ${token}` } }
  for (;;) {
    const response = await fetch("/metrics", request).catch(() => null)
    if (response && response.status < 500) return response.status !== 401
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
  }
}
