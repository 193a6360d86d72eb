/** The folder in which the next conversation starts. Each tab has its own, and keeps it through a reload. */

import type { ConversationInfo, FolderListing } from "@alwith/api"
import { useCallback, useState } from "react"
import { usePort } from "../chat"
import { folderOf } from "../shell/list"
import { tabStore } from "../stored"
import { useAnswer } from "./answer"

const RECENT_FOLDERS = 5

/** Moves `#cwd=` from the address to storage. Left there, it would undo the user's choice at each reload. */
function takeFromAddress() {
  const cwd = new URLSearchParams(location.hash.slice(1)).get("cwd")
  if (!cwd) return
  tabStore.setItem("cwd", cwd)
  const rest = location.hash
    .slice(1)
    .split("&")
    .filter((part) => !part.startsWith("cwd="))
  history.replaceState(null, "", `#${rest.join("&")}`)
}

/** The folders of the latest conversations. */
export function recentFolders(conversations: ConversationInfo[]): string[] {
  const folders = new Set<string>()
  for (const conversation of conversations) {
    if (folders.size === RECENT_FOLDERS) break
    folders.add(folderOf(conversation))
  }
  return [...folders]
}

export interface ChosenFolder {
  /** What the field shows. */
  path: string
  setPath(path: string): void
  /** What the runtime has found there; missing while it looks, and if there is an `error`. */
  listing?: FolderListing
  error?: Error
  /** Looks again, since a folder may come and go at any time. Null if it cannot be used, and then `error` says why. */
  check(): Promise<FolderListing | null>
}

export function useFolder(recent: string[]): ChosenFolder {
  const port = usePort()
  const [typed, setTyped] = useState(() => {
    takeFromAddress()
    return tabStore.getItem("cwd") ?? recent[0]
  })
  // With nothing to go by, it is the runtime's own folder.
  const list = useCallback(async () => {
    // An empty field is refused like a missing folder, with nothing to add to the complaint.
    if (typed?.trim() === "") throw new Error("")
    return port.folders({ path: typed?.trim() })
  }, [port, typed])
  const { value: listing, error, reload } = useAnswer(list)

  function setPath(path: string) {
    tabStore.setItem("cwd", path)
    setTyped(path)
  }

  function check() {
    reload()
    return list().catch(() => null)
  }

  return { path: typed ?? listing?.path ?? "", setPath, listing, error, check }
}
