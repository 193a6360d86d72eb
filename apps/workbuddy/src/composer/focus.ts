/** Where the focus goes when the control that had it leaves the page. */

import type { MouseEvent } from "react"

export function focusComposer() {
  document.querySelector<HTMLElement>(".composer textarea")?.focus()
}

/** For a button that gives way to another when it is clicked, which the second half of a double click would hit. */
export function once(action: () => unknown) {
  return (event: MouseEvent) => {
    focusComposer()
    if (event.detail < 2) action()
  }
}
