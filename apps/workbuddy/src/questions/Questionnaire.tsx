/** A form that the agent wants filled in. */

import type { FormElicitation, PendingResponse } from "@alwith/api"
import { type KeyboardEvent, useMemo, useRef, useState } from "react"
import { flushSync } from "react-dom"
import { isComposing } from "../parts/keys"
import { AnswerButtons } from "./AnswerButtons"
import { Asked } from "./Asked"
import { Control } from "./Control"
import { type Entry, type Field, fieldsOf, initialEntry, type Reading, read } from "./fields"
import type { QuestionProps } from "./Question"
import { t } from "./words"

/** What has been entered so far, by question. Answers may be secrets, so they are kept in memory alone. */
const entered = new Map<string, ReadonlyMap<string, Entry>>()

export function forgetEntries(id: string) {
  entered.delete(id)
}

export function Questionnaire({
  id,
  params,
  snapshot,
  onAnswer,
}: QuestionProps & { id: string; params: FormElicitation }) {
  const schema = params.requestedSchema
  const fields = useMemo(() => fieldsOf(schema), [schema])
  const form = useRef<HTMLFieldSetElement>(null)
  const [entries, setEntries] = useState(() => entered.get(id) ?? new Map<string, Entry>())
  const [complaints, setComplaints] = useState(new Map<string, string | undefined>())
  const entryOf = (field: Field) => entries.get(field.name) ?? initialEntry(field)

  function change({ name }: Field, entry: Entry) {
    const next = new Map(entries).set(name, entry)
    entered.set(id, next)
    setEntries(next)
    setComplaints(new Map(complaints).set(name, undefined))
  }

  function readControl(field: Field): Reading {
    // A date that is half typed has no value, but is not meant to be left out.
    const input = form.current?.querySelector<HTMLInputElement>(`input[name="${CSS.escape(field.name)}"]`)
    return input?.validity.badInput ? { complaint: t.formats[field.kind] } : read(field, entryOf(field))
  }

  function submit() {
    const readings = fields.map((field) => ({ name: field.name, ...readControl(field) }))
    if (readings.some(({ complaint }) => complaint)) {
      flushSync(() => setComplaints(new Map(readings.map(({ name, complaint }) => [name, complaint]))))
      const first = form.current?.querySelector<HTMLElement>("[aria-invalid=true]")
      first?.focus()
      first?.closest(".control")?.scrollIntoView({ block: "nearest" })
      return
    }
    const given = readings.filter(({ value }) => value !== undefined)
    const content = Object.fromEntries(given.map(({ name, value }) => [name, value]))
    onAnswer({ action: "accept", content } as PendingResponse)
  }

  return (
    <>
      <Asked heading={params.message} snapshot={snapshot}>
        {schema.title && schema.title !== params.message && <h3>{schema.title}</h3>}
        {schema.description && <p className="detail">{schema.description}</p>}
        <fieldset ref={form} className="controls" disabled={snapshot.readOnly} onKeyDown={goOnAtEnter}>
          {fields.map((field) => (
            <Control
              key={field.name}
              field={field}
              entry={entryOf(field)}
              complaint={complaints.get(field.name)}
              onChange={(entry) => change(field, entry)}
            />
          ))}
        </fieldset>
      </Asked>
      <AnswerButtons disabled={snapshot.readOnly}>
        <button type="button" className="primary" onClick={submit}>
          {t.submit}
        </button>
        <button type="button" onClick={() => onAnswer({ action: "decline" })}>
          {t.decline}
        </button>
      </AnswerButtons>
    </>
  )
}

/** Enter goes to the next field, and from the last to Submit. With Shift it starts a new line. */
function goOnAtEnter(event: KeyboardEvent<HTMLElement>) {
  const from = event.target as HTMLInputElement
  if (event.key !== "Enter" || event.shiftKey || isComposing(event) || from.matches("button")) return
  event.preventDefault()
  const panel = event.currentTarget.closest(".question")
  const stops = [...(panel?.querySelectorAll<HTMLInputElement>("input, textarea, .primary") ?? [])]
  if (!event.repeat) stops[stops.findLastIndex(({ name }) => name === from.name) + 1]?.focus()
}
