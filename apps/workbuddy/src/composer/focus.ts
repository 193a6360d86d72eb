/** Where the focus goes when the control that had it leaves the page. */

export function focusComposer() {
  document.querySelector<HTMLElement>(".composer textarea")?.focus()
}

export function focusAtEnd(box: HTMLTextAreaElement | null) {
  box?.focus()
  box?.setSelectionRange(box.value.length, box.value.length)
  box?.parentElement?.scrollIntoView({ block: "nearest" })
}

/** There the focus in a field brings up a keyboard, which hides the page. */
export function isTouchOnly() {
  return matchMedia("(hover: none) and (pointer: coarse)").matches
}

/** For a button that leaves the page when it is clicked. */
export function leaving(action: () => unknown) {
  return () => {
    focusComposer()
    action()
  }
}
