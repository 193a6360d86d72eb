/** Tells the keys that are meant for the page from those that are not. */

import type { KeyboardEvent } from "react"

/** Whether a key belongs to an input method. */
export function isComposing(event: KeyboardEvent): boolean {
  // Safari ends a composition before the Enter that confirms it, and marks that key only by the code 229.
  return event.nativeEvent.isComposing || event.keyCode === 229
}
