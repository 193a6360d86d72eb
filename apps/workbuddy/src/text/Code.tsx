/** Code and other text whose every character counts. */

import { Check, Copy, X } from "lucide-react"
import { lazy, memo, type ReactNode, Suspense, useState } from "react"
import { usePaced } from "./paced"
import { t } from "./words"

// While the runtime is away the grammars cannot load, and code stays plain.
const Coloured = lazy(() => import("./colours").catch(() => ({ default: ({ text }: { text: string }) => text })))

/** Past this many characters code stays plain, which keeps every render short. */
const HIGHLIGHTED = 20_000

export function Code({ text, language }: { text: string; language?: string }) {
  // A block that is still being written is coloured in steps, not again for every chunk.
  const paced = usePaced(text, () => 200)
  const coloured = (text.startsWith(paced) ? paced : text).slice(0, HIGHLIGHTED)
  return (
    <div className="code">
      <div className="code-bar">
        <span className="clip">{language}</span>
        <CopyButton text={text} label={t.copyCode} />
      </div>
      <Pre>
        <Highlighted text={coloured} language={language} />
        {text.slice(coloured.length)}
      </Pre>
    </div>
  )
}

export const Highlighted = memo(({ text, language }: { text: string; language?: string }) =>
  language ? (
    <Suspense fallback={text}>
      <Coloured text={text} language={language} />
    </Suspense>
  ) : (
    text
  ),
)

export function Pre({ className, children }: { className?: string; children?: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <pre className={className} tabIndex={0}>
      <code>{children}</code>
    </pre>
  )
}

/** In characters: how much of a long text is drawn at first. */
const SHOWN = 30_000

/** Text as it is, from its start, with a button that copies it. */
export function Verbatim({ text, className = "output", label }: { text: string; className?: string; label: string }) {
  const [shown, setShown] = useState(SHOWN)
  return (
    <div className="copyable">
      <Pre className={className}>{text.slice(0, shown)}</Pre>
      <CopyButton text={text} label={label} />
      {text.length > shown && (
        <button type="button" className="quiet" onClick={() => setShown(4 * shown)}>
          {t.moreCharacters(text.length - shown)}
        </button>
      )}
    </div>
  )
}

/** `text` may be a function, where it takes work to make. */
export function CopyButton({ text, label }: { text: string | (() => Promise<string>); label: string }) {
  const [outcome, setOutcome] = useState<"copied" | "notCopied" | null>(null)
  // Pages served over plain HTTP from another machine have no clipboard.
  if (!navigator.clipboard) return null
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(typeof text === "string" ? text : await text())
      setOutcome("copied")
    } catch {
      setOutcome("notCopied")
    }
    setTimeout(() => setOutcome(null), 1500)
  }
  const Icon = outcome === "copied" ? Check : outcome ? X : Copy
  return (
    <button
      type="button"
      className="icon small copy"
      aria-label={label}
      title={outcome ? t[outcome] : label}
      onClick={copy}
    >
      <Icon />
    </button>
  )
}
