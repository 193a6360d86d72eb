/** WorkBuddy behind a server with many users: where its tokens come from, and what they allow. */

import { type ConnectionState, type TokenSource, WebSocketRuntimeClient } from "@alwith/api"
import { keepApartFor } from "../stored"
import { claimsOf } from "./claims"

const EXPIRY_CHECK_MS = 1000
const FETCH_WITHIN_MS = 20_000
const RETRY_MS = 2000

function setting(name: string) {
  return document.querySelector<HTMLMetaElement>(`meta[name="workbuddy-${name}"]`)?.content || null
}

/** What the site that serves this page has put in its head. None of it comes from the address, which anybody can write. */
export const site = {
  socket: setting("socket") ?? location.origin.replace("http", "ws"),
  tokens: setting("tokens"),
  account: setting("account"),
}

interface Visit {
  isHosted: boolean
  onlyWatches: boolean
  /** The one conversation that a link shows. */
  conversationId?: string
  /** Why this page has closed its connection. */
  ending?: "expired" | "signedOut" | "withdrawn"
  /** Why the last request for a token has failed. */
  tokenFailure?: string
}

/** What is allowed is known before anything is drawn, and stays. The rest is set before the connection changes. */
export const visit: Visit = { isHosted: false, onlyWatches: false }

/** Connects with a server's token that cannot be renewed. */
export function connectFixed(token: string) {
  const { holder = "", expiresAt = 0 } = claimsOf(token) ?? {}
  keepApartFor(holder)
  const port = open(token)
  // A browser cannot see a refusal. The server ends the socket by its own clock, which may be ahead of this one.
  function endIfExpired() {
    const { status } = port.connection
    if (Date.now() < expiresAt || status === "connecting" || status === "connected") return
    clearInterval(timer)
    end(port, "expired")
  }
  const timer = setInterval(endIfExpired, EXPIRY_CHECK_MS)
  port.onConnectionChange(endIfExpired)
  return admitted(port, token)
}

/** Connects with tokens that the site gives out at `address`, to a POST with the user's cookies. */
export function connectRenewing(address: string) {
  let holder: string | undefined

  async function fetchToken() {
    const signal = AbortSignal.timeout(FETCH_WITHIN_MS)
    const response = await fetch(address, { method: "POST", mode: "same-origin", redirect: "error", signal })
    if (response.status === 401) end(port, "signedOut")
    if (response.status === 403) end(port, "withdrawn")
    if (!response.ok) throw new Error(`HTTP ${response.status}`)
    const token = (await response.text()).trim()
    const claims = claimsOf(token)
    if (!claims) throw new Error(`${address} answers with no JWT`)
    holder ??= claims.holder
    if (claims.holder !== holder) {
      // Somebody else has signed in, and must not be sent what this page still holds.
      end(port, "signedOut")
      location.replace(location.pathname + location.search)
    }
    keepApartFor(holder)
    return token
  }

  async function renew() {
    try {
      const token = await fetchToken()
      visit.tokenFailure = undefined
      return token
    } catch (error) {
      visit.tokenFailure = (error as Error).message
      throw error
    }
  }

  const port = open(renew)
  return admitted(port, renew)
}

function open(token: TokenSource) {
  visit.isHosted = true
  return new WebSocketRuntimeClient(site.socket, token, { giveUpAfterMs: Infinity })
}

function end(port: WebSocketRuntimeClient, ending: Visit["ending"]) {
  visit.ending = ending
  port.close()
}

/** Gives the port once the runtime has said what it allows, or once it is closed. */
async function admitted(port: WebSocketRuntimeClient, token: TokenSource) {
  try {
    const { level, conversationId } = await port.access()
    visit.onlyWatches = level !== "full"
    visit.conversationId = conversationId ?? undefined
  } catch {
    port.close()
    if (unavailableFor(port.connection)) void reloadWhenServed(token)
  }
  return port
}

/** Why the server cannot serve the token that it took, if it has said so. */
export function unavailableFor(connection: ConnectionState | undefined) {
  return connection && "unavailable" in connection ? connection.unavailable : undefined
}

/** A client does not repeat its first attempt. The page does, while it shows the server's reason. */
async function reloadWhenServed(token: TokenSource) {
  while (!visit.ending) {
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
    const attempt = new WebSocketRuntimeClient(site.socket, token)
    if (await attempt.access().catch(() => null)) break
  }
  location.reload()
}
