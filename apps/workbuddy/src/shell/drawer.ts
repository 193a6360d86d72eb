/** The sidebar as a drawer, in a window that is too narrow to show it beside the page. */

import { useCallback, useEffect, useRef, useState } from "react"
import { flushSync } from "react-dom"

/** As in shell.css. */
const narrow = matchMedia("(width < 48rem)")

/** Opening it puts the focus in it, and closing it gives the focus back to its button. Ctrl+K goes to the search. */
export function useDrawer() {
  const [isOpen, setOpen] = useState(false)
  const opener = useRef<HTMLButtonElement>(null)
  const firstLink = useRef<HTMLAnchorElement>(null)
  const searchField = useRef<HTMLInputElement>(null)

  const open = useCallback(() => {
    if (!narrow.matches) return
    flushSync(() => setOpen(true))
    const first = firstLink.current ?? searchField.current
    first?.focus()
  }, [])

  const close = useCallback(() => {
    flushSync(() => setOpen(false))
    if (narrow.matches) opener.current?.focus()
  }, [])

  useEffect(() => {
    const widened = () => setOpen(false)
    function search(event: KeyboardEvent) {
      if (!(event.ctrlKey || event.metaKey) || event.key !== "k" || document.querySelector("dialog[open]")) return
      event.preventDefault()
      open()
      searchField.current?.focus()
      searchField.current?.select()
    }
    narrow.addEventListener("change", widened)
    addEventListener("keydown", search)
    return () => {
      narrow.removeEventListener("change", widened)
      removeEventListener("keydown", search)
    }
  }, [open])

  return { isOpen, open, close, opener, firstLink, searchField }
}
