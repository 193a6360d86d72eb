/** What a command printed, with its colours and without its other escape sequences. */

import Anser from "anser"
import { createElement, memo } from "react"
import { Pre } from "./Code"

const SHOWN = 30_000
// biome-ignore lint/suspicious/noControlCharactersInRegex: window titles and hyperlinks, which Anser leaves in
const OPERATING_SYSTEM_COMMAND = /\x1b\][^\x07\x1b]*(\x07|\x1b\\)/g

export const Output = memo(({ text }: { text: string }) => {
  const lines = text.slice(-SHOWN).replace(OPERATING_SYSTEM_COMMAND, "").trimEnd().split(/\r*\n/)
  // A progress bar redraws its line after a carriage return.
  const drawn = lines.map((line) => line.slice(line.lastIndexOf("\r") + 1)).join("\n")
  const runs = Anser.ansiToJson(drawn, { use_classes: true, remove_empty: true }).map(({ content, fg, decorations }) =>
    createElement("span", { className: [fg?.replace("bright-", ""), ...decorations].join(" ") }, content),
  )
  return (
    <Pre className="output">
      {text.length > SHOWN && <span className="dim">{`… ${text.length - SHOWN} earlier characters\n`}</span>}
      {createElement("span", null, ...runs)}
    </Pre>
  )
})
