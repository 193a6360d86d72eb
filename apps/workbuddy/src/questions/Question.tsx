/** Something that the agent waits for: a permission, a form, or a visit to a web page. */

import {
  isFormElicitation,
  isToolCallSubject,
  isUrlElicitation,
  optionOfKind,
  type PendingRequest,
  type Session,
  type ToolItem,
} from "@alwith/api"
import { MessageCircleQuestion, ShieldQuestion } from "lucide-react"
import { Link } from "../text/Link"
import { Markdown } from "../text/Markdown"
import { Guard } from "../transcript/Entry"
import { commandOf, ToolBody } from "../transcript/ToolBody"
import { Questionnaire } from "./Questionnaire"

type Permission = Extract<PendingRequest, { kind: "permission" }>["params"]
type Elicitation = Extract<PendingRequest, { kind: "elicitation" }>["params"]

export type Answer =
  | { outcome: { outcome: "selected"; optionId: string } }
  | { action: "accept"; content?: Record<string, string | number | boolean | string[]> }
  | { action: "decline" }

interface Props {
  request: PendingRequest
  session: Session
  /** How many more wait behind it. */
  more: number
  /** Not given in a window that only watches. */
  onAnswer?(answer: Answer): void
}

export function Question({ request, session, more, onAnswer }: Props) {
  const permission = request.kind === "permission"
  const answer = (response: Answer) => onAnswer?.(response)
  return (
    <section className="panel question" aria-label={permission ? "Permission request" : "Question"}>
      <Guard entry={request}>
        <h2>
          {permission ? <ShieldQuestion /> : <MessageCircleQuestion />}
          <span className="verbatim">{permission ? headingOf(request.params, session) : request.params.message}</span>
          {more > 0 && <small>{more} more</small>}
        </h2>
        {permission && <Subject params={request.params} session={session} />}
        <fieldset disabled={!onAnswer}>
          {permission ? (
            <Choices params={request.params} answer={answer} />
          ) : (
            <Form params={request.params} answer={answer} />
          )}
        </fieldset>
      </Guard>
    </section>
  )
}

/** The tool that a request is about. */
export function toolIdOf(request: PendingRequest) {
  if (request.kind !== "permission") return null
  const { subject } = request.params
  return isToolCallSubject(subject) ? subject.toolCall?.toolCallId : (subject as { toolCallId?: string })?.toolCallId
}

/** What is to be allowed. The request's own account of it comes before the tool's. */
function toolOf({ subject }: Permission, session: Session) {
  const call = isToolCallSubject(subject) ? subject.toolCall : null
  const known = session.items.findLast((item): item is ToolItem => item.kind === "tool" && item.id === call?.toolCallId)
  const rawInput = call ? (call.rawInput ?? known?.rawInput) : subject
  return { content: call?.content ?? known?.content ?? [], rawInput, rawOutput: null }
}

/** A command is never a heading, where its lines would run together. */
function headingOf(params: Permission, session: Session) {
  if (params.title === commandOf(toolOf(params, session).rawInput)) return "Run this command?"
  return params.title || "Allow this?"
}

function Subject({ params, session }: { params: Permission; session: Session }) {
  const { description } = params
  return (
    <>
      {description && <Markdown text={description} />}
      <div className="card-body">
        <ToolBody tool={toolOf(params, session)} cwd={session.cwd} />
      </div>
    </>
  )
}

function Choices({ params, answer }: { params: Permission; answer(response: Answer): void }) {
  const usual = optionOfKind(params, "allow_once")
  return (
    <div className="actions">
      {params.options.map((option) => (
        <button
          key={option.optionId}
          type="button"
          className={option === usual ? "primary" : undefined}
          // The second click of a double click would land on the next question.
          onClick={(event) =>
            event.detail < 2 && answer({ outcome: { outcome: "selected", optionId: option.optionId } })
          }
        >
          {option.name}
        </button>
      ))}
    </div>
  )
}

function Form({ params, answer }: { params: Elicitation; answer(response: Answer): void }) {
  const decline = () => answer({ action: "decline" })
  if (isFormElicitation(params)) {
    const accept = (content: Record<string, string | number | boolean | string[]>) =>
      answer({ action: "accept", content })
    return <Questionnaire schema={params.requestedSchema} onAccept={accept} onDecline={decline} />
  }
  const url = isUrlElicitation(params) ? params.url : null
  return (
    <>
      <p className="fields">{url ? <code>{url}</code> : "WorkBuddy cannot show this kind of question."}</p>
      <div className="actions">
        {url && (
          <Link href={url} className="button primary" onClick={() => answer({ action: "accept" })}>
            Open the page
          </Link>
        )}
        <button type="button" onClick={decline}>
          Decline
        </button>
      </div>
    </>
  )
}
