/** Follows the end of what it holds, until the user scrolls away from it or unfolds something. */

import { ArrowDown } from "lucide-react"
import { Component, type KeyboardEvent, type MouseEvent, type ReactNode, useEffect, useLayoutEffect } from "react"
import { useStickToBottom } from "use-stick-to-bottom"
import { leaveTurn } from "../shell/route"
import { t } from "./words"

const requests = new EventTarget()

/** Brings the end into view, as when the user sends something from this window. */
export function showEnd() {
  leaveTurn()
  requests.dispatchEvent(new Event("end"))
}

/** Brings the turn that the address names back into view, wherever the user has scrolled since. */
export function showFound() {
  requests.dispatchEvent(new Event("found"))
}

interface Props {
  /** Changes when something is put in front, which must not move what the user is reading. */
  first: unknown
  /** When this changes, the element of the class `found` comes into view. */
  found: string | null
  children: ReactNode
}

export function Scroller({ first, found, children }: Props) {
  const { scrollRef, contentRef, scrollToBottom, stopScroll, isAtBottom, state } = useStickToBottom({
    initial: "instant",
    resize: "instant",
  })

  useEffect(() => {
    const follow = () => scrollToBottom("instant")
    requests.addEventListener("end", follow)
    // The library watches only the content, and the box shrinks when a question appears below it.
    const observer = new ResizeObserver(() => state.isAtBottom && follow())
    if (scrollRef.current) observer.observe(scrollRef.current)
    return () => {
      requests.removeEventListener("end", follow)
      observer.disconnect()
    }
  }, [scrollRef, scrollToBottom, state])

  // biome-ignore lint/correctness/useExhaustiveDependencies: `first` is the trigger, and the library would be a frame late
  useLayoutEffect(() => {
    if (state.isAtBottom) state.scrollTop = state.targetScrollTop
  }, [first])

  useLayoutEffect(() => {
    if (!found) return
    function goToFound() {
      const turn = contentRef.current?.querySelector<HTMLElement>(".found")
      if (!turn) return
      stopScroll()
      state.scrollTop = turn.offsetTop - 24
    }
    goToFound()
    requests.addEventListener("found", goToFound)
    return () => requests.removeEventListener("found", goToFound)
  }, [found, contentRef, stopScroll, state])

  /** While text streams in, the library takes no scrolling but the wheel's for the user's. */
  function letGo() {
    stopScroll()
    setTimeout(() => state.scrollDifference <= 1 && scrollToBottom("instant"), 300)
  }
  const onClick = ({ target }: MouseEvent) => (target as Element).closest("summary, [aria-expanded], .quiet") && letGo()
  const onKeyDown = ({ key }: KeyboardEvent) => ["ArrowUp", "PageUp", "Home"].includes(key) && letGo()

  /** A box that grows pushes its content down, which the library would take for the user scrolling up. */
  function onScroll() {
    if (state.isAtBottom && state.scrollDifference <= 1) state.ignoreScrollToTop = state.scrollTop
  }

  function goToEnd() {
    scrollRef.current?.focus({ preventScroll: true })
    scrollToBottom("instant")
  }

  return (
    <section
      ref={scrollRef}
      className="scroller"
      // The browser's anchoring scrolls up when something above shrinks, which would pass for the user's doing.
      style={{ overflowAnchor: state.isAtBottom ? "none" : "auto" }}
      aria-label={t.conversation}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
      tabIndex={0}
      onClickCapture={onClick}
      onScrollCapture={onScroll}
      onKeyDown={onKeyDown}
      onTouchMove={letGo}
      onPointerDown={(event) => event.target === event.currentTarget && letGo()}
    >
      <div ref={contentRef} className="transcript">
        <KeepPlace first={first} box={scrollRef}>
          {children}
        </KeepPlace>
      </div>
      {!isAtBottom && (
        <div className="to-end">
          <button type="button" className="icon" aria-label={t.toEnd} onClick={goToEnd}>
            <ArrowDown />
          </button>
        </div>
      )}
    </section>
  )
}

type Place = { turn: Element; top: number } | null

/** Browsers keep no place at the very top, which is where earlier turns are asked for. Only a class can measure in time. */
class KeepPlace extends Component<{ first: unknown; box: { current: HTMLElement | null }; children: ReactNode }> {
  getSnapshotBeforeUpdate(former: KeepPlace["props"]): Place {
    const turn = former.first !== this.props.first && this.props.box.current?.querySelector(".turn")
    return turn ? { turn, top: turn.getBoundingClientRect().top } : null
  }
  componentDidUpdate(_props: unknown, _state: unknown, place: Place) {
    if (place?.turn.isConnected) this.props.box.current?.scrollBy(0, place.turn.getBoundingClientRect().top - place.top)
  }
  render() {
    return this.props.children
  }
}
