/** What a command printed, as a terminal would show it. It follows its end until the reader scrolls up in it. */

import { createElement, memo, useEffect, useState } from "react"
import { useStickToBottom } from "use-stick-to-bottom"
import { CopyButton } from "./Code"
import { usePaced } from "./paced"
import type { Run } from "./terminal"
import { t } from "./words"

/** In characters: how much of the end is drawn. The copy button gives all. */
const SHOWN = 30_000
/** A terminal takes much memory, so a longer copy only has its escape sequences taken out. */
const PLAYED = 500_000

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what a terminal acts on
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f]/
const SEQUENCES = /\x1b(\][^\x07\x1b]*(\x07|\x1b\\)|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])|[\x00-\x08\x0b-\x1f]/g
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: as above

export const Output = memo(({ text: latest }: { text: string }) => {
  const text = usePaced(latest, () => 100)
  const { scrollRef, contentRef, isAtBottom } = useStickToBottom({ initial: "instant", resize: "instant" })
  // Dropping lines at the start would move those that are being read.
  const [start, setStart] = useState(() => startOf(text))
  if ((isAtBottom || start > text.length) && start !== startOf(text)) setStart(startOf(text))
  const runs = useRuns(text.slice(start, start + 4 * SHOWN))
  const spans = runs.map(({ text, style }) => createElement("span", { style }, text))
  return (
    <div className="copyable">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <pre ref={scrollRef} className="output" tabIndex={0}>
        <code ref={contentRef}>
          {start > 0 && <span className="dim">{`${t.earlierOutput(start)}\n`}</span>}
          {createElement("span", null, ...spans)}
        </code>
      </pre>
      <CopyButton text={async () => (await runsOf(latest)).map((run) => run.text).join("")} label={t.copyOutput} />
    </div>
  )
})

/** At the start of a line, if one is near. */
function startOf(text: string): number {
  if (text.length <= SHOWN) return 0
  const start = text.length - SHOWN
  return start + text.slice(start, start + 1000).indexOf("\n") + 1
}

const uncoloured = (text: string): Run[] => [{ text: text.replace(SEQUENCES, "").trimEnd(), style: {} }]

async function runsOf(text: string): Promise<Run[]> {
  if (text.length > PLAYED || !CONTROL.test(text)) return uncoloured(text)
  // While the runtime is away the terminal cannot load.
  return import("./terminal").then(
    ({ play }) => play(text),
    () => uncoloured(text),
  )
}

function useRuns(text: string): Run[] {
  const [runs, setRuns] = useState<Run[] | null>(null)
  const needsTerminal = CONTROL.test(text)
  useEffect(() => {
    if (!needsTerminal) return
    let isWanted = true
    runsOf(text).then((runs) => isWanted && setRuns(runs))
    return () => {
      isWanted = false
    }
  }, [text, needsTerminal])
  return (needsTerminal && runs) || uncoloured(text)
}
