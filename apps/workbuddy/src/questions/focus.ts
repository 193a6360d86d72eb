/** Where the focus goes when a question leaves. It never goes to a button, which the next Enter would press. */

import { PAUSE_MS } from "./AnswerButtons"

/**
 * Gives it to the next question, or else to the composer if the user has answered. It rests on `fallback` where the
 * composer would call up a phone's keyboard, or catch the rest of a secret that was being typed.
 */
export function passFocus(fallback: HTMLElement, wasAnswered: boolean) {
  const dock = fallback.parentElement
  const next = dock?.querySelector<HTMLElement>(".question")
  const composer = dock?.querySelector<HTMLElement>(".composer textarea")
  if (next) return next.focus()
  if (!composer || !wasAnswered || matchMedia("(pointer: coarse)").matches) return fallback.focus()
  composer.focus()
  dropStrayKeys(composer)
}

/** The key that answered may still be held, or be hit twice. It must not send the draft. */
function dropStrayKeys(composer: HTMLElement) {
  const since = performance.now()
  const over = new AbortController()
  const options = { capture: true, signal: over.signal }
  function check(event: KeyboardEvent) {
    const isStray = event.repeat || (event.key === "Enter" && event.timeStamp - since < PAUSE_MS)
    if (!isStray) return over.abort()
    event.preventDefault()
    event.stopPropagation()
  }
  composer.addEventListener("keydown", check, options)
  composer.addEventListener("input", () => over.abort(), options)
}
