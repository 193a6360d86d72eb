/** The buttons that answer a question. They take no click or key that was meant for what stood there before. */

import { type MouseEvent, type ReactNode, useEffect, useRef, useState } from "react"

/** How long a question is in sight before it can be answered. */
export const PAUSE_MS = 500

export function AnswerButtons({ disabled, children }: { disabled?: boolean; children: ReactNode }) {
  const seen = useSeen()
  const pressedEarly = useRef(false)

  function check(event: MouseEvent) {
    // `detail` counts the clicks in a row, and is 0 for a key.
    const isStray = event.detail > 1 || (event.detail === 1 && pressedEarly.current)
    if (seen && !isStray) return
    event.preventDefault()
    event.stopPropagation()
  }

  return (
    <fieldset
      className="actions answers"
      disabled={disabled}
      aria-disabled={!seen}
      onPointerDownCapture={() => {
        pressedEarly.current = !seen
      }}
      onKeyDownCapture={(event) => event.repeat && event.key !== "Tab" && event.preventDefault()}
      onClickCapture={check}
    >
      {children}
    </fieldset>
  )
}

/** Whether the component has been in sight for a moment. A tab that comes to the front starts again. */
function useSeen() {
  const [seen, setSeen] = useState(false)
  useEffect(() => {
    let timer = 0
    function restart() {
      clearTimeout(timer)
      setSeen(false)
      if (!document.hidden) timer = window.setTimeout(() => setSeen(true), PAUSE_MS)
    }
    restart()
    document.addEventListener("visibilitychange", restart)
    return () => {
      clearTimeout(timer)
      document.removeEventListener("visibilitychange", restart)
    }
  }, [])
  return seen
}
