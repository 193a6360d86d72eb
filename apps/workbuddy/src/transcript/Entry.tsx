/** One thing in a turn: a message, a thought, a tool, a plan or a subagent. */

import { isDiffEntry, type SubagentItem, type Terminal, type ToolEntry, type TurnEntry, terminalOf } from "@alwith/api"
import {
  Bot,
  Brain,
  FilePen,
  FileText,
  FoldVertical,
  Globe,
  MessagesSquare,
  Search,
  SquareTerminal,
  Trash2,
  Wrench,
} from "lucide-react"
import { createContext, memo, type ReactNode, use } from "react"
import { Answer, type Answered, placeOf } from "./Answers"
import { Blocks } from "./Blocks"
import { Card, Status } from "./Card"
import { ErrorBoundary } from "./ErrorBoundary"
import { Plan } from "./Plan"
import { ToolBody } from "./ToolBody"
import { t } from "./words"

/** What a tool needs of its session. It is context, so that a command's output redraws tools and nothing else. */
export const SessionContext = createContext({
  cwd: "",
  terminals: {} as Record<string, Terminal>,
  /** The tools that wait for permission. */
  asking: [] as string[],
  /** False once the agent is gone, and its subagents with it. */
  alive: true,
  /** Whether the agent has said that it cannot tell what is running. */
  stateUnknown: false,
  stopReasonOf: (_sessionId: string): string | null => null,
  drawSubagent: (_sessionId: string): ReactNode => null,
})

interface Props {
  entries: TurnEntry[]
  answers?: readonly Answered[] | undefined
  /** Whether the last one may still grow. */
  live?: boolean
}

export function Entries({ entries, answers = [], live }: Props) {
  const keys = keysOf(entries)
  const places = answers.map((answer) => placeOf(answer, entries))
  const answersAfter = (index: number) =>
    answers.filter((_, at) => places[at] === index).map((answer) => <Answer key={answer.questionId} answer={answer} />)
  const drawn = entries.flatMap((entry, index) => [
    <Entry key={keys[index]} entry={entry} live={live && index === entries.length - 1} />,
    ...answersAfter(index),
  ])
  return [...answersAfter(-1), ...drawn]
}

/** A tool keeps its key when a later one takes its id, so that it stays open or shut. Namesakes are counted. */
function keysOf(entries: TurnEntry[]): string[] {
  const counts = new Map<string, number>()
  return entries.map((entry) => {
    const name = `${entry.kind}:${entry.formerId ?? entry.id}`
    const count = counts.get(name) ?? 0
    counts.set(name, count + 1)
    return `${count}:${name}`
  })
}

const Entry = memo((props: { entry: TurnEntry; live?: boolean }) => (
  <ErrorBoundary entry={props.entry}>
    <Drawn {...props} />
  </ErrorBoundary>
))

function Drawn({ entry, live }: { entry: TurnEntry; live?: boolean }) {
  switch (entry.kind) {
    case "user":
    case "assistant":
      return (
        <div className={`message ${entry.kind}`}>
          <Blocks content={entry.content} verbatim={entry.kind === "user"} />
        </div>
      )
    case "thought":
      return (
        <Card className="thought" icon={<Brain />} title={live ? t.thinking : t.thought}>
          <Blocks content={entry.content} />
        </Card>
      )
    case "tool":
      return <Tool tool={entry} />
    case "plan":
      return <Plan plan={entry.plan} />
    case "subagent":
      return <Subagent subagent={entry} />
    case "compaction":
      return (
        <Card icon={<FoldVertical />} title={t.compaction} status={<Status status={entry.status} />}>
          {entry.error && <p>{entry.error}</p>}
          <Blocks content={entry.summary} />
        </Card>
      )
    case "message":
      return (
        <Card icon={<MessagesSquare />} title={t.betweenAgents}>
          <Blocks content={entry.content} />
        </Card>
      )
    case "unknown":
      return null
  }
}

const SUBAGENT_STATUSES = new Map<string | null, string>([
  ["running", "in_progress"],
  ["requires_action", "waiting"],
  ["unknown", "unknown"],
])

function Subagent({ subagent: { title, description, state, sessionId } }: { subagent: SubagentItem }) {
  const { alive, stopReasonOf, drawSubagent } = use(SessionContext)
  const reason = stopReasonOf(sessionId)
  const ended = reason === "error" ? "failed" : reason === "cancelled" ? reason : "completed"
  const open = SUBAGENT_STATUSES.get(state)
  return (
    <Card
      icon={<Bot />}
      title={title ?? t.subagent}
      status={<Status status={open ? (alive ? open : "interrupted") : ended} />}
      open={open !== undefined && alive}
    >
      {description && <p className="aside">{description}</p>}
      <div className="nested">{drawSubagent(sessionId)}</div>
    </Card>
  )
}

const TOOL_ICONS = new Map([
  ["read", FileText],
  ["edit", FilePen],
  ["move", FilePen],
  ["delete", Trash2],
  ["search", Search],
  ["execute", SquareTerminal],
  ["think", Brain],
  ["fetch", Globe],
])

function statusOf({ status, refusal, endedAt }: ToolEntry, stateUnknown: boolean): string {
  if (refusal && status !== "completed") return refusal
  return stateUnknown && endedAt === null ? "unknown" : status
}

/** An agent may call a tool completed whatever became of its command. */
function badExitOf({ rawOutput }: ToolEntry, terminal: Terminal | null): string | undefined {
  const { exit_code, exitCode, metadata } = Object(rawOutput)
  const code = terminal?.exitStatus?.exitCode ?? exit_code ?? exitCode ?? metadata?.exit
  if (terminal?.exitStatus?.signal) return t.killed(terminal.exitStatus.signal)
  return typeof code === "number" && code !== 0 ? t.exitCode(code) : undefined
}

function Tool({ tool }: { tool: ToolEntry }) {
  const { cwd, terminals, asking, stateUnknown } = use(SessionContext)
  const terminal = terminalOf(tool, terminals)
  const nests = tool.children.length > 0
  const Icon = nests ? Bot : (TOOL_ICONS.get(tool.toolKind) ?? Wrench)
  const title = tool.title ?? tool.name ?? t.tool
  // The question shows the details while it is open.
  const waiting = asking.includes(tool.id)
  const status = waiting ? "waiting" : statusOf(tool, stateUnknown)
  const exit = status === "completed" || status === "failed" ? badExitOf(tool, terminal) : undefined
  const printed = Boolean(terminal?.output) || (tool.toolKind === "execute" && tool.content.length > 0 && !terminal)
  const worthSeeing = printed || tool.content.some(isDiffEntry) || tool.status === "failed"
  return (
    <Card
      className={tool.toolKind === "execute" ? "card execute" : "card"}
      icon={<Icon />}
      title={title}
      status={<Status status={exit ? "failed" : status} label={exit} />}
      open={!waiting && (worthSeeing || (nests && tool.endedAt === null))}
    >
      {nests && (
        <div className="nested">
          <Entries entries={tool.children} />
        </div>
      )}
      <ToolBody tool={tool} terminal={terminal} cwd={cwd} />
    </Card>
  )
}
