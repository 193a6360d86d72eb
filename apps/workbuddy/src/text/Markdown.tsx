/** Draws Markdown as React elements. No HTML string is ever made, so whatever an agent writes stays text. */

import type { Nodes } from "mdast"
import { memo, type ReactNode, useMemo, useState } from "react"
import ReactMarkdown, { type Components, type Options } from "react-markdown"
import remarkBreaks from "remark-breaks"
import remarkGfm from "remark-gfm"
import { Code } from "./Code"
import { Link } from "./Link"
import { usePaced } from "./paced"
import { splitter } from "./pieces"
import { t } from "./words"

export const Markdown = memo(({ text }: { text: string }) => {
  const [{ split, pause }] = useState(splitter)
  const [parsed] = useState(() => new Map<string, ReactNode>())
  const paced = usePaced(text, pause)
  const pieces = useMemo(() => split(paced), [split, paced])
  return (
    <div className="markdown">
      {pieces.map((piece, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a piece's place is its identity
        <Piece key={index} text={piece} parsed={index < pieces.length - 1 ? parsed : undefined} />
      ))}
    </div>
  )
})

/** Each key that the user types makes React drop a drawing that is under way. `parsed` keeps that work. */
const Piece = memo(({ text, parsed }: { text: string; parsed?: Map<string, ReactNode> | undefined }) => {
  const elements = parsed?.get(text) ?? ReactMarkdown({ ...OPTIONS, children: text })
  parsed?.set(text, elements)
  return <div className="piece">{elements}</div>
})

const components: Components = {
  // The page has its own first heading.
  h1: "h2",
  h2: "h3",
  h3: "h4",
  h4: "h5",
  h5: "h6",
  a: ({ href = "", children, ...rest }) => {
    if ("data-footnote-backref" in rest) return null
    return "data-footnote-ref" in rest ? children : <Link href={href}>{children}</Link>
  },
  // Loading an image would let an agent send data to any server without a click.
  img: ({ src = "", alt }) => <Link href={src}>{alt || src}</Link>,
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label={t.done} />,
  // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
  table: ({ children }) => <table tabIndex={0}>{children}</table>,
  pre: ({ node }) => {
    const code = node?.children[0]
    if (code?.type !== "element") return null
    const [source] = code.children
    const language = String(code.properties.className ?? "").replace("language-", "")
    return <Code text={source?.type === "text" ? source.value.replace(/\n$/, "") : ""} language={language} />
  },
}

/** A table's cell has no other line break than `<br>`. All other HTML is shown as it was written. */
function treatHtml(parent: Nodes) {
  if (!("children" in parent)) return
  const holdsBlocks = ["root", "blockquote", "listItem", "footnoteDefinition"].includes(parent.type)
  const children: Nodes[] = parent.children
  for (const [index, node] of children.entries()) {
    if (node.type !== "html") treatHtml(node)
    else if (/^<br\s*\/?>$/i.test(node.value)) children[index] = { type: "break" }
    else if (holdsBlocks) {
      children[index] = { type: "paragraph", children: [node], data: { hProperties: { className: ["verbatim"] } } }
    }
  }
}

const OPTIONS: Options = {
  components,
  remarkPlugins: [[remarkGfm, { singleTilde: false }], remarkBreaks, () => treatHtml],
  remarkRehypeOptions: {
    footnoteLabel: t.footnotes,
    footnoteLabelTagName: "p",
    footnoteLabelProperties: { className: ["unseen"] },
  },
  // `Link` decides what can be followed.
  urlTransform: (url) => url,
}
