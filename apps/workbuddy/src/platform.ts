/** All that differs between a browser and the desktop: how to reach the runtime, and how to open a window. */

import { type FrameRuntimeClient, WebSocketRuntimeClient } from "@alwith/api"
import { TauriRuntimeClient } from "@alwith/api/tauri"
import { invoke, isTauri } from "@tauri-apps/api/core"
import { getCurrentWindow } from "@tauri-apps/api/window"

/** The port of the runtime that serves this page or hosts this window, or null if the page has no token. */
export function connect(): FrameRuntimeClient | null {
  if (isTauri()) {
    addEventListener("keydown", (event) => {
      if ((event.ctrlKey || event.metaKey) && event.key === "w") getCurrentWindow().close()
    })
    return new TauriRuntimeClient()
  }
  takeToken()
  // Opening the address of a restarted runtime in this tab changes only the fragment.
  addEventListener("hashchange", () => takeToken() && location.reload())
  const token = localStorage.getItem("token")
  if (!token) return null
  return new WebSocketRuntimeClient(location.origin.replace("http", "ws"), token, { giveUpAfterMs: Infinity })
}

/** Moves a token from the address, which gets copied and shown, to storage, where reloads and other tabs find it. */
function takeToken() {
  // A token may hold `+`, which is no space here.
  const fragment = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"))
  const token = fragment.get("token")
  if (!token) return false
  localStorage.setItem("token", token)
  fragment.delete("token")
  history.replaceState(null, "", fragment.size ? `#${fragment}` : location.pathname)
  return true
}

/** Shows what this window shows in another. */
export function openWindow() {
  if (isTauri()) invoke("new_window", { fragment: location.hash.slice(1) })
  else open(location.href, "_blank", "noopener")
}
