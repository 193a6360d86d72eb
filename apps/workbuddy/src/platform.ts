/** All that differs between a browser and the desktop: how to reach the runtime, open a window, and call the user. */

import { type FrameRuntimeClient, WebSocketRuntimeClient } from "@alwith/api"
import { TauriRuntimeClient } from "@alwith/api/tauri"
import { invoke, isTauri } from "@tauri-apps/api/core"
import { getCurrentWindow, UserAttentionType } from "@tauri-apps/api/window"
import { claimsOf } from "./shell/claims"
import { connectFixed, connectRenewing, site } from "./shell/hosted"
import { addressForAnotherWindow, closeIfRefused, findToken } from "./shell/token"

/** Whether the page reaches its runtime with a token. A desktop window needs none. */
export const needsToken = !isTauri()

/** The port of the runtime that serves this page or hosts this window, or null if the page has no token. */
export async function connect(): Promise<FrameRuntimeClient | null> {
  if (isTauri()) {
    addEventListener("keydown", (event) => {
      if ((event.ctrlKey || event.metaKey) && event.key === "w") getCurrentWindow().close()
    })
    // The host allows it without a question, but a webview asks only after a click or a key, and forgets the answer.
    for (const type of ["click", "keyup"]) {
      addEventListener(type, () => window.Notification?.requestPermission(), { once: true })
    }
    return new TauriRuntimeClient()
  }
  if (site.tokens) return connectRenewing(site.tokens)
  const token = await findToken()
  if (!token) return null
  if (claimsOf(token)) return connectFixed(token)
  const port = new WebSocketRuntimeClient(site.socket, token, { giveUpAfterMs: Infinity })
  closeIfRefused(port, token)
  return port
}

/** Shows what this window shows in another. */
export function openWindow() {
  if (isTauri()) invoke("new_window", { fragment: location.hash.slice(1) })
  else open(addressForAnotherWindow(), "_blank", "noopener")
}

/** Whether `notify` may be used. A browser offers notifications only on HTTPS and on loopback. */
export function notificationPermission(): NotificationPermission | "unavailable" {
  if (isTauri()) return "granted"
  return isSecureContext && "Notification" in window ? Notification.permission : "unavailable"
}

/** Browsers ask only in answer to a click or a key. */
export async function askToNotify() {
  if (notificationPermission() === "default") await Notification.requestPermission()
}

interface Notice {
  title: string
  body: string
  /** A notice replaces an earlier one with the same tag. */
  tag: string
  onClick(): void
}

/**
 * Shows a system notification, and gives the function that takes it back. Not every webview has them, so a desktop
 * window also asks for attention: its entry in the task bar or the dock lights up.
 */
export function notify({ title, body, tag, onClick }: Notice): () => void {
  if (isTauri()) void getCurrentWindow().requestUserAttention(UserAttentionType.Informational)
  try {
    const notification = new Notification(title, { body, tag, icon: "/icon.svg" })
    notification.onclick = () => {
      if (isTauri()) void getCurrentWindow().setFocus()
      else focus()
      onClick()
    }
    return () => notification.close()
  } catch {
    // Phones allow them only from a service worker.
    return () => {}
  }
}
