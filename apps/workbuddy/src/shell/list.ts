/** The runtime's conversations, and what each is doing. */

import type { ConversationInfo, ConversationList } from "@alwith/api"
import { startTransition, useEffect, useState } from "react"
import { t } from "./words"

const REDRAW_MS = 50

/** Redraws as a transition, so that typing comes first. It uses a timer, since a hidden tab has a title but no frames. */
export function useList(list: ConversationList) {
  const [snapshot, setSnapshot] = useState(list.snapshot)
  useEffect(() => {
    let timer = 0
    const unsubscribe = list.subscribe(() => {
      timer ||= window.setTimeout(() => {
        timer = 0
        startTransition(() => setSnapshot(list.snapshot()))
      }, REDRAW_MS)
    })
    return () => {
      unsubscribe()
      clearTimeout(timer)
    }
  }, [list])
  return snapshot
}

export function titleOf({ title, labels }: { title: string | null; labels: Record<string, string> }) {
  return title || labels.firstPrompt || t.untitled
}

export type Status = "needsYou" | "working" | "failed" | "unread"

export function statusOf({ state, waitsFor, turnId, waiting, failed, unread }: ConversationInfo): Status | null {
  if (state === "requires_action" || (waitsFor === "launch" && waiting > 0)) return "needsYou"
  // An agent that is only being woken does no work.
  if (state === "running" || turnId !== null || waiting > 0) return "working"
  if (failed) return "failed"
  return unread ? "unread" : null
}

/** Whether there is something in it that the user has to answer, or has not seen. */
export function isCalling(conversation: ConversationInfo) {
  return conversation.unread || statusOf(conversation) === "needsYou"
}

/** Where it belongs for the user: a worktree counts as its repository. */
export function folderOf({ worktree, cwd }: Pick<ConversationInfo, "worktree" | "cwd">) {
  return worktree?.repository ?? cwd
}
