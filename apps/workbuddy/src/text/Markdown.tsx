/** Draws Markdown as React elements. No HTML string is ever made, so whatever an agent writes stays text. */

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked"
import { createElement, Fragment, memo, type ReactNode, useMemo, useState } from "react"
import { Code } from "./Code"
import { Link } from "./Link"

export function Markdown({ text }: { text: string }) {
  const [lex] = useState(streamingLexer)
  const blocks = useMemo(() => lex(text), [lex, text])
  const definitions = blocks.reduce((all, token) => (token.type === "def" ? all + token.raw : all), "")
  return (
    <div className="markdown" key={definitions}>
      {blocks.map((token, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a block's place is its identity
        <Block key={index} token={token} last={index === blocks.length - 1} />
      ))}
    </div>
  )
}

/** More text can change only the last few blocks, so those before them are kept and never read again. */
function streamingLexer() {
  let settled: Token[] = []
  let settledText = ""
  return (source: string): Token[] => {
    const text = source.replaceAll("\r\n", "\n")
    if (!text.startsWith(settledText)) [settled, settledText] = [[], ""]
    const blocks = [...settled, ...Lexer.lex(text.slice(settledText.length))]
    // A link's definition changes blocks anywhere in the text.
    if (blocks.some((token) => token.type === "def")) return Lexer.lex(text)
    // Three, since a list, a blank line and the start of another item become one list.
    const keep = Math.max(settled.length, blocks.length - 3)
    const open = blocks.slice(keep).reduce((raw, token) => raw + token.raw, "")
    if (keep > settled.length && text.endsWith(open)) {
      settled = blocks.slice(0, keep)
      settledText = text.slice(0, text.length - open.length)
    }
    return blocks
  }
}

const Block = memo(
  ({ token, last }: { token: Token; last: boolean }) => draw(token as MarkedToken, last),
  (a, b) => a.token.raw === b.token.raw && a.last === b.last,
)

function all(tokens: Token[]) {
  return createElement(Fragment, null, ...tokens.map((token) => draw(token as MarkedToken)))
}

function draw(token: MarkedToken, growing = false): ReactNode {
  switch (token.type) {
    case "space":
    case "def":
      return null
    case "paragraph":
      return <p>{all(token.tokens)}</p>
    case "heading":
      return createElement(`h${Math.min(token.depth + 1, 6)}`, null, all(token.tokens))
    case "code":
      return <Code text={token.text} language={token.lang?.split(/\s/)[0]} growing={growing} />
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>
    case "list":
      return token.ordered ? <ol start={token.start || 1}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>
    case "list_item":
      return <li>{all(token.tokens)}</li>
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label="Done" />
    case "table":
      return (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <table tabIndex={0}>
          <thead>{row("th", token.header)}</thead>
          {createElement("tbody", null, ...token.rows.map((cells) => row("td", cells)))}
        </table>
      )
    case "hr":
    case "br":
      return createElement(token.type)
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, all(token.tokens))
    case "codespan":
      return <code>{token.text}</code>
    case "link":
      return <Link href={token.href}>{all(token.tokens)}</Link>
    // Loading an image would let an agent send data to any server without a click.
    case "image":
      return <Link href={token.href}>{token.text || token.href}</Link>
    case "text":
      return token.tokens ? all(token.tokens) : token.text.replace(/&#?\w+;/g, entity)
    case "escape":
      return token.text
    case "html":
      return token.block ? <p className="verbatim">{token.text}</p> : token.text
  }
}

function row(tag: "th" | "td", cells: Tokens.TableCell[]) {
  const draw = (cell: Tokens.TableCell) => createElement(tag, { style: { textAlign: cell.align } }, all(cell.tokens))
  return createElement("tr", null, ...cells.map(draw))
}

function entity(name: string) {
  return new DOMParser().parseFromString(name, "text/html").body.textContent || name
}
