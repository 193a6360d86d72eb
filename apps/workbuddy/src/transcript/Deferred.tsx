/** Something large, which the history gives as a link. It is fetched when it comes into view. */

import { LoaderCircle } from "lucide-react"
import { type ReactNode, useEffect, useRef, useState } from "react"
import { useChat } from "../chat"
import { t } from "./words"

interface Props {
  link: { uri: string; name: string; size?: number | null }
  children(value: unknown): ReactNode
}

export function Deferred({ link: { uri, name, size }, children }: Props) {
  const chat = useChat()
  const place = useRef<HTMLDivElement>(null)
  const [result, setResult] = useState<{ uri: string; value?: unknown; failed?: boolean } | null>(null)
  const fetched = result?.uri === uri ? result : null
  useEffect(() => {
    if (fetched || !place.current) return
    const observer = new IntersectionObserver((changes) => {
      if (!changes.at(-1)?.isIntersecting) return
      observer.disconnect()
      chat.fetchContent({ uri }).then(
        (value) => setResult({ uri, value }),
        () => setResult({ uri, failed: true }),
      )
    })
    observer.observe(place.current)
    return () => observer.disconnect()
  }, [chat, uri, fetched])

  if (fetched && !fetched.failed) return children(fetched.value)
  const again = () => {
    place.current?.closest<HTMLElement>("[tabindex]")?.focus({ preventScroll: true })
    setResult(null)
  }
  return (
    <div ref={place} className={name === "image" ? "aside deferred image" : "aside deferred"}>
      {fetched ? t.notLoaded : <LoaderCircle className="spin" />}
      {fetched ? (
        <button type="button" onClick={again}>
          {t.again}
        </button>
      ) : (
        t.loading(`${((size ?? 0) / 1e6).toFixed(1)} MB`)
      )}
    </div>
  )
}
