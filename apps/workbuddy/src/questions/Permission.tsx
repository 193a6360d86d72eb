/** A request for permission: what would be done, and the agent's own choices. */

import { type ConversationQuestion, isDiffEntry, isToolCallSubject, optionOfKind } from "@alwith/api"
import { Markdown } from "../text/Markdown"
import { ToolBody } from "../transcript/ToolBody"
import { AnswerButtons } from "./AnswerButtons"
import { Asked } from "./Asked"
import { Exact } from "./Exact"
import { FromNowOn } from "./FromNowOn"
import type { QuestionProps } from "./Question"
import { t } from "./words"

type Request = Extract<ConversationQuestion, { kind: "permission" }>

export function Permission({ question, snapshot, onAnswer }: QuestionProps & { question: Request }) {
  const { params, command } = question
  const usual = optionOfKind(params, "allow_once")
  // A command is never a heading, where its quotes and lines would be lost.
  const isCommand = command !== null && (!params.title || unquoted(params.title) === unquoted(command))
  return (
    <>
      <Asked heading={isCommand ? t.runThis : params.title || t.allowThis} snapshot={snapshot}>
        {params.description && <Markdown text={params.description} />}
        <Subject question={question} cwd={snapshot.cwd} />
      </Asked>
      <AnswerButtons disabled={snapshot.readOnly}>
        {params.options.map((option) => (
          <button
            key={option.optionId}
            type="button"
            className={option === usual ? "primary" : undefined}
            title={option.name}
            onClick={() => onAnswer(option.optionId)}
          >
            <span>{option.name}</span>
          </button>
        ))}
      </AnswerButtons>
      {!snapshot.readOnly && <FromNowOn question={question} rules={snapshot.rules} />}
    </>
  )
}

function unquoted(text: string) {
  return text.replace(/['"`\\]/g, "")
}

function Subject({ question: { params, command, toolKind, paths }, cwd }: { question: Request; cwd: string }) {
  const call = isToolCallSubject(params.subject) ? params.subject.toolCall : null
  const content = call?.content ?? []
  const input = call ? call.rawInput : params.subject
  const { command: _, ...besides } = Object(input)
  const hasInput = Object.keys(command === null ? Object(input) : besides).length > 0
  const hasDiff = content.some(isDiffEntry)
  const isShell = command !== null && (toolKind ?? "execute") === "execute"
  const isInputAside = isShell || hasDiff || (toolKind === "switch_mode" && content.length > 0)
  const drawnInput = <Exact text={typeof input === "string" ? input : JSON.stringify(input ?? {}, null, 2)} />
  const folder: unknown = besides.cwd ?? besides.workdir
  const lines = command?.split("\n").length ?? 0
  return (
    <>
      {lines > 3 && <small>{t.lines(lines)}</small>}
      {command !== null && <Exact className="command" text={command} />}
      {isShell && typeof folder === "string" && folder !== cwd && (
        <small>
          {t.runsIn} <code>{folder}</code>
        </small>
      )}
      {!isShell && !hasDiff && !hasInput && paths && paths.length > 0 && <Exact text={paths.join("\n")} />}
      {content.length > 0 && (
        <div className="card-body">
          <ToolBody tool={{ content, toolKind: call?.kind ?? undefined, rawInput: null, rawOutput: null }} cwd={cwd} />
        </div>
      )}
      {hasInput && !isInputAside && drawnInput}
      {hasInput && isInputAside && (
        <details>
          <summary>{t.input}</summary>
          {drawnInput}
        </details>
      )}
    </>
  )
}
