/** A block of highlighted code. */

import { Check, Copy } from "lucide-react"
import { lazy, memo, type ReactNode, Suspense, useState } from "react"

// While the runtime is away the grammars cannot load, and code stays plain.
const Coloured = lazy(() => import("./colours").catch(() => ({ default: ({ text }: { text: string }) => text })))

/** Past this many characters code stays plain, which keeps every render short. */
const HIGHLIGHTED = 20_000

export function Code({ text, language, growing }: { text: string; language?: string; growing?: boolean }) {
  // A long block that is still being written is coloured in steps, not again for every chunk.
  const end = Math.min(HIGHLIGHTED, growing && text.length > 4000 ? text.length - (text.length % 500) : text.length)
  return (
    <div className="code">
      <div className="code-bar">
        <span>{language}</span>
        <CopyButton text={text} label="Copy code" />
      </div>
      <Pre>
        <Highlighted text={text.slice(0, end)} language={language} />
        {text.slice(end)}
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

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false)
  // Pages served over plain HTTP from another machine have no clipboard.
  if (!navigator.clipboard) return null
  const copy = async () => {
    await navigator.clipboard.writeText(text)
    setCopied(true)
    setTimeout(() => setCopied(false), 1500)
  }
  return (
    <button type="button" className="icon small" aria-label={label} title={label} onClick={copy}>
      {copied ? <Check /> : <Copy />}
    </button>
  )
}
