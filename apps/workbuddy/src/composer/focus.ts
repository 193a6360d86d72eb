/** Where the focus goes when the control that had it leaves the page. */

import type { MouseEvent } from "react"

export function focusComposer() {
  document.querySelector<HTMLElement>(".composer textarea")?.focus()
}

/** For a button that gives way to another when it is clicked, which the second half of a double click would hit. */
export function once(action: () => unknown) {
  return (event: MouseEvent) => {
    focusComposer()
    if (event.detail > 1) return
    addEventListener("mousedown", keepFocus, { once: true })
    action()
  }
}

/** The second half of a double click may also hit nothing, which would drop the focus. */
function keepFocus(event: UIEvent) {
  if (event.detail > 1) event.preventDefault()
}
