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
    if (hasGrown && !isWhole && open.length > PIECE) settle()
    hasGrown = true
    return [...settled, open]
  }

  function startOver() {
    settled = []
    settledText = ""
    isWhole = false
  }

  /** Two blocks stay open, since a list, a blank line and the start of another item become one list. */
  function settle() {
    const blocks = parser.parse(open).children
    if (blocks.length < 3) return
    const cut = open.lastIndexOf("\n", blocks.at(-2)?.position?.start.offset) + 1
    settled.push(open.slice(0, cut))
    settledText += open.slice(0, cut)
    open = open.slice(cut)
  }

  /** In milliseconds. What cannot be cut, such as one long table, is parsed less often the longer it gets. */
  const pause = () => (open.length > 4 * PIECE ? open.length / 20 : 0)

  return { split, pause }
}

/** Code often has lines that only look like one. */
function hasDefinition(text: string): boolean {
  return JSON.stringify(parser.parse(text), ["type", "children"]).toLowerCase().includes("definition")
}
