/** Draws what is costly to draw less often than it changes. */

import { startTransition, useEffect, useRef, useState } from "react"

/** `value`, which changes at most once in `pause()` milliseconds and always catches up in the end. */
export function usePaced<Value>(value: Value, pause: () => number): Value {
  const [held, hold] = useState(value)
  const shown = useRef({ value, at: 0 })
  const wait = shown.current.at + pause() - performance.now()
  const result = wait > 0 && value !== held ? shown.current.value : value
  useEffect(() => {
    if (result !== shown.current.value) shown.current = { value: result, at: performance.now() }
    if (result === value) return
    const timer = setTimeout(() => startTransition(() => hold(value)), wait)
    return () => clearTimeout(timer)
  })
  return result
}
