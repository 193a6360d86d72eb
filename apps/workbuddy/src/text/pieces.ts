/** Cuts Markdown that keeps growing into pieces, of which only the last is ever parsed again. */

import remarkGfm from "remark-gfm"
import remarkParse from "remark-parse"
import { unified } from "unified"

/** In characters: a last piece that is longer than this is cut. */
const PIECE = 500

/** The definition of a link or a footnote, which changes text anywhere in the document. */
const DEFINITION = /^[ >]*\[[^\]\n]{1,999}\]:/m

const parser = unified().use(remarkParse).use(remarkGfm)

export function splitter() {
  let settled: string[] = []
  let settledText = ""
  let open = ""
  /** A text that never grows needs no cut. */
  let hasGrown = false
  let isWhole = false

  function split(text: string): string[] {
    if (!text.startsWith(settledText)) startOver()
    open = text.slice(settledText.length)
    if (!isWhole && DEFINITION.test(open) && hasDefinition(open)) {
      startOver()
      isWhole = true
      open = text
    }
    while (hasGrown && !isWhole && open.length > PIECE) {
      const cut = findCut(open)
      if (cut === 0) break
      settled.push(open.slice(0, cut))
      settledText += open.slice(0, cut)
      open = open.slice(cut)
    }
    hasGrown = true
    return [...settled, open]
  }

  function startOver() {
    settled = []
    settledText = ""
    isWhole = false
  }

  /** In milliseconds. What cannot be cut, such as one long table, is parsed less often the longer it gets. */
  const pause = () => (open.length > 4 * PIECE ? open.length / 20 : 0)

  return { split, pause }
}

/**
 * Where the first piece of `text` ends, or 0. It looks at no more than it must, so that a page which has fallen behind
 * gets many small pieces, between which React can attend to a key.
 */
function findCut(text: string): number {
  for (let size = 2 * PIECE; ; size *= 4) {
    const blocks = parser.parse(text.slice(0, size)).children
    // Two blocks stay open, since a list, a blank line and the start of another item become one list.
    if (blocks.length >= 3) return text.lastIndexOf("\n", blocks.at(-2)?.position?.start.offset) + 1
    if (size >= text.length) return 0
  }
}

/** Code often has lines that only look like one. */
function hasDefinition(text: string): boolean {
  return JSON.stringify(parser.parse(text), ["type", "children"]).toLowerCase().includes("definition")
}
