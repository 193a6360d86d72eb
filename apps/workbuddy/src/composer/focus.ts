/** Where the focus goes when the control that had it leaves the page. */

export function focusComposer() {
  document.querySelector<HTMLElement>(".composer textarea")?.focus()
}

/** For a button that leaves the page when it is clicked. */
export function leaving(action: () => unknown) {
  return () => {
    focusComposer()
    action()
  }
}
