/** Follows the end of what it holds, until the user scrolls away from it. */

import { ArrowDown } from "lucide-react"
import { type ReactNode, useLayoutEffect, useRef, useState } from "react"

interface Props {
  /** Changes when something is put in front, which must not move what the user is reading. */
  first: unknown
  /** Changes when the end should come into view again. */
  last: unknown
  children: ReactNode
}

export function Scroller({ first, last, children }: Props) {
  const box = useRef<HTMLElement>(null)
  const place = useRef({ following: true, top: 0, height: 0 })
  const [away, setAway] = useState(false)

  function follow() {
    place.current.following = true
    box.current?.scrollTo(0, box.current.scrollHeight)
  }

  function note(element: HTMLElement) {
    const { scrollTop: top, scrollHeight: height, clientHeight } = element
    // Only scrolling up lets go: the end also moves away when more arrives.
    const following = height - top - clientHeight < 8 || (place.current.following && top >= place.current.top)
    place.current = { following, top, height }
    setAway(!following)
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: these functions use only refs and setters
  useLayoutEffect(() => {
    const element = box.current
    if (!element?.firstElementChild) return
    const observer = new ResizeObserver(() => {
      if (element.scrollTop < place.current.top) note(element)
      if (place.current.following) follow()
      note(element)
    })
    observer.observe(element)
    observer.observe(element.firstElementChild)
    return () => observer.disconnect()
  }, [])

  // biome-ignore lint/correctness/useExhaustiveDependencies: `first` is the trigger
  useLayoutEffect(() => {
    const { following, top, height } = place.current
    if (!following) box.current?.scrollTo(0, top + box.current.scrollHeight - height)
  }, [first])

  // biome-ignore lint/correctness/useExhaustiveDependencies: `last` is the trigger
  useLayoutEffect(follow, [last])

  return (
    <section
      ref={box}
      className="scroller"
      // The browser's anchoring scrolls up when a card above folds, which would pass for the user's doing.
      style={{ overflowAnchor: away ? "auto" : "none" }}
      aria-label="Conversation"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
      tabIndex={0}
      onScroll={(event) => note(event.currentTarget)}
    >
      <div className="transcript">{children}</div>
      {away && (
        <div className="to-end">
          <button type="button" className="icon" aria-label="Go to the end" onClick={follow}>
            <ArrowDown />
          </button>
        </div>
      )}
    </section>
  )
}
