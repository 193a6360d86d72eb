/** What a tool was given and what came of it. */

import { commandOf, isContentEntry, isDeferred, isDiffEntry, type Terminal, type ToolItem } from "@alwith/api"
import { createElement, Fragment, type ReactNode } from "react"
import { Verbatim } from "../text/Code"
import { Diff } from "../text/Diff"
import { Output } from "../text/Output"
import { t as textWords } from "../text/words"
import { asMarkdown, BlockView } from "./Blocks"
import { Card } from "./Card"
import { Deferred } from "./Deferred"
import { t } from "./words"

interface Props {
  tool: Pick<ToolItem, "content" | "rawInput" | "rawOutput"> & Partial<ToolItem>
  terminal?: Terminal | null
  cwd: string
}

/** The kinds of tool whose text is written for a reader. That of all others is data. */
const PROSE = ["think", "switch_mode", "fetch"]

export function ToolBody({ tool, terminal, cwd }: Props) {
  const command = commandOf(tool.rawInput) ?? terminal?.command
  const prints = command || tool.toolKind === "execute"
  const drawText = prints ? asOutput : PROSE.includes(tool.toolKind ?? "") ? asMarkdown : asData
  const parts = tool.content.map((entry) => {
    if (isDiffEntry(entry)) return createElement(Diff, { entry, cwd })
    return isContentEntry(entry) && createElement(BlockView, { block: entry.content, drawText })
  })
  const hasContent = Boolean(terminal?.output) || parts.some(Boolean)
  const input = command && Object.keys(Object(tool.rawInput)).join() === "command" ? "" : textOfRaw(tool.rawInput)
  const drawnInput = input && <Verbatim text={input} label={t.copyInput} />
  const isInputAside = command || hasContent
  return (
    <>
      {command && <Verbatim className="command" text={command} label={textWords.copyCommand} />}
      {!isInputAside && drawnInput}
      {createElement(Fragment, null, ...parts)}
      {terminal?.output && <Output text={terminal.output} />}
      {!hasContent && <RawOutput value={tool.rawOutput} draw={prints ? asOutput : asData} />}
      {isInputAside && drawnInput && (
        <Card className="input" title={t.input}>
          {drawnInput}
        </Card>
      )}
    </>
  )
}

const asOutput = (text: string) => <Output text={unfenced(text)} />
const asData = (text: string) => <Verbatim text={unfenced(text)} label={textWords.copyOutput} />

/** Some agents put a Markdown fence around all that a tool returns. */
function unfenced(text: string): string {
  const [, fence, inside = ""] = /^(`{3,})\w*\n(.*)\n\1\n?$/s.exec(text) ?? []
  return fence && !`\n${inside}`.includes(`\n${fence}`) ? inside : text
}

function RawOutput({ value, draw }: { value: unknown; draw(text: string): ReactNode }): ReactNode {
  if (isDeferred(value)) return <Deferred link={value}>{(fetched) => draw(textOfRaw(fetched))}</Deferred>
  const text = textOfRaw(value)
  return text && draw(text)
}

function textOfRaw(value: unknown): string {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? {}, null, 2)
  return text === "{}" ? "" : text
}
