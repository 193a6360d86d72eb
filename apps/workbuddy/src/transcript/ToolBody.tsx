/** What a tool was given and what came of it. */

import { isContentEntry, isDiffEntry, isText, type Terminal, type ToolItem } from "@alwith/api"
import { createElement, Fragment } from "react"
import { Pre } from "../text/Code"
import { Diff } from "../text/Diff"
import { Output } from "../text/Output"
import { Blocks } from "./Blocks"

interface Props {
  tool: Pick<ToolItem, "content" | "rawInput" | "rawOutput"> & Partial<ToolItem>
  terminal?: Terminal | null
  cwd: string
  /** A title above, which need not be said again if it is short enough to be read there. */
  said?: string | null
}

export function ToolBody({ tool, terminal, cwd, said }: Props) {
  const command = terminal?.command ?? commandOf(tool.rawInput)
  const draw = (entry: ToolItem["content"][number]) => {
    if (isDiffEntry(entry)) return createElement(Diff, { entry, cwd })
    if (!isContentEntry(entry)) return null
    const block = entry.content
    // Agents fence a command's output in Markdown, or send it bare.
    const bare = (command || tool.toolKind === "execute") && isText(block) && !block.text.startsWith("```")
    return bare ? createElement(Output, { text: block.text }) : createElement(Blocks, { content: [block] })
  }
  const parts = tool.content.map(draw)
  const drawn = terminal || parts.some(Boolean)
  const code = terminal?.exitStatus?.exitCode
  return (
    <>
      {command && (command !== said || !/^.{0,40}$/.test(command)) && <Pre className="command">{command}</Pre>}
      {!command && !drawn && <Raw value={tool.rawInput} />}
      {createElement(Fragment, null, ...parts)}
      {terminal?.output && <Output text={terminal.output} />}
      {!drawn && <Raw value={tool.rawOutput} />}
      {code ? <p className="aside removed">Exited with code {code}</p> : null}
    </>
  )
}

export function commandOf(input: unknown): string | null {
  const command = (input as { command?: unknown } | null)?.command
  return Array.isArray(command) ? command.join(" ") : typeof command === "string" ? command : null
}

function Raw({ value }: { value: unknown }) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? {}, null, 2)
  return text === "{}" || !text ? null : <Output text={text} />
}
