/** What the parts of a review share. */

import { createContext } from "react"

export interface Reviewing {
  readOnly: boolean
  /** Nothing can be undone while a turn runs or waits. */
  working: boolean
  /** The turn that "Try again" is for, if it has failed. */
  lastTurnId: string | undefined
  /** The turn that offers to bring back what was undone, once the conversation has gone on. */
  rewoundTo: string | undefined
  open(dialog: "undo" | "edit" | "changes", turnId: string): void
  bringBack(): void
}

/** Changes only between turns, so that a stream draws none of the earlier ones again. */
export const ReviewContext = createContext<Reviewing | null>(null)

/** For when the button that had the focus is gone. On a phone, the composer would bring up the keyboard. */
export function moveFocusOn() {
  const target = matchMedia("(pointer: coarse)").matches ? ".bar button.changes" : ".dock .composer textarea"
  requestAnimationFrame(() => document.querySelector<HTMLElement>(target)?.focus({ preventScroll: true }))
}
