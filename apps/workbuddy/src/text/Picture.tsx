/** An image that opens at its full width when it is clicked. */

import { ImageOff } from "lucide-react"
import { useState } from "react"
import { Dialog } from "../parts/Dialog"
import { t } from "./words"

export function Picture({ src, alt }: { src: string; alt: string }) {
  const [enlarged, setEnlarged] = useState(false)
  const [broken, setBroken] = useState<string>()
  if (broken === src) {
    return (
      <span className="aside">
        <ImageOff /> {t.brokenImage}
      </span>
    )
  }
  return (
    <>
      <button type="button" className="picture" aria-label={t.enlarge(alt)} onClick={() => setEnlarged(true)}>
        <img src={src} alt={alt} decoding="async" onError={() => setBroken(src)} />
      </button>
      {enlarged && (
        <Dialog title={alt} wide onClose={() => setEnlarged(false)}>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
          <div className="enlarged" tabIndex={0}>
            <img src={src} alt={alt} />
          </div>
        </Dialog>
      )}
    </>
  )
}
