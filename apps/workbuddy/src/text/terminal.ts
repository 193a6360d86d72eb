/** Plays output on a terminal that has no screen, and reads what it then shows. It loads when it is first needed. */

import { type IBufferCell, Terminal } from "@xterm/headless"
import type { CSSProperties } from "react"

/** Text of one appearance. */
export interface Run {
  text: string
  style: CSSProperties
}

const COLUMNS = 200

export async function play(output: string): Promise<Run[]> {
  const scrollback = output.split("\n").length + Math.ceil(output.length / 25)
  const options = { cols: COLUMNS, rows: 50, scrollback, convertEol: true, allowProposedApi: true }
  const terminal = new Terminal({ ...options, logLevel: "off", scrollOnEraseInDisplay: true })
  // The terminal would repeat these as often as they say, and the page would hang.
  for (const final of "bILMSTZ") terminal.parser.registerCsiHandler({ final }, ([count]) => Number(count) > COLUMNS)
  await new Promise<void>((resolve) => terminal.write(output, resolve))
  const runs = read(terminal)
  terminal.dispose()
  return runs
}

function read({ buffer: { active } }: Terminal): Run[] {
  const runs: Run[] = []
  const cell = active.getNullCell()
  let look = ""
  /** Line ends and skipped cells, which count only if text follows them. */
  let gap = ""
  for (let y = 0; y < active.length; y++) {
    const line = active.getLine(y)
    if (!line?.isWrapped) gap = runs.length > 0 ? `${gap.replaceAll(" ", "")}\n` : ""
    if (!line?.translateToString(true)) continue
    for (let x = 0; x < COLUMNS; x++) {
      line.getCell(x, cell)
      const text = cell.getChars()
      if (!text) {
        gap += " ".repeat(cell.getWidth())
        continue
      }
      const style = cell.isAttributeDefault() ? PLAIN : styleOf(cell)
      const next = style === PLAIN ? "" : JSON.stringify(style)
      const last = runs.at(-1)
      if (last && next === look) last.text += gap + text
      else runs.push({ text: gap + text, style })
      look = next
      gap = ""
    }
  }
  return runs
}

const PLAIN = {}

/** The eight colours, and their bright forms, in the page's own. */
const NAMED = ["soft", "red", "green", "amber", "blue", "purple", "accent", "text"]

function styleOf(cell: IBufferCell): CSSProperties {
  const front = cell.isFgDefault() ? undefined : colourOf(cell.getFgColor(), cell.isFgRGB())
  const back = cell.isBgDefault() ? undefined : colourOf(cell.getBgColor(), cell.isBgRGB())
  const wash = cell.isInverse() ? (front ?? "var(--text)") : back
  return {
    // On a wash, only the page's own colour is sure to be readable.
    color: wash ? undefined : (front ?? (cell.isDim() ? "var(--soft)" : undefined)),
    background: wash && `color-mix(in srgb, ${wash} 22%, transparent)`,
    fontWeight: cell.isBold() ? 700 : undefined,
    fontStyle: cell.isItalic() ? "italic" : undefined,
    textDecoration: cell.isUnderline() ? "underline" : cell.isStrikethrough() ? "line-through" : undefined,
  }
}

/** A program chose its colours for a background that it cannot know, so they keep their hue and are made readable. */
function colourOf(number: number, isRgb: boolean): string {
  if (!isRgb && number < 16) return `var(--${NAMED[number % 8]})`
  const channels = isRgb ? [number >> 16, (number >> 8) & 255, number & 255] : paletteColour(number)
  const rgb = `rgb(${channels.join(" ")})`
  return `light-dark(oklch(from ${rgb} min(l, 0.48) c h), oklch(from ${rgb} max(l, 0.72) c h))`
}

/** Of the 256 colours, 16 to 231 are a cube with six steps to a side, and the rest are greys. */
function paletteColour(number: number): number[] {
  if (number >= 232) return Array(3).fill(8 + 10 * (number - 232))
  return [36, 6, 1].map((side) => Math.floor((number - 16) / side) % 6).map((step) => step && 55 + 40 * step)
}
