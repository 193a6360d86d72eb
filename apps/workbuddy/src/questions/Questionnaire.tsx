/** A form that the agent wants filled in. The browser's own validation checks it. */

import type { FormElicitation } from "@alwith/api"
import { type FormEvent, useId } from "react"

type Value = string | number | boolean | string[]
type Choice = { const: string; title: string; description?: string | null }

/** The fields of ACP's property schemas, taken together. */
interface Field {
  type: string
  title?: string | null
  description?: string | null
  default?: Value | null
  format?: string | null
  minLength?: number | null
  maxLength?: number | null
  minimum?: number | null
  maximum?: number | null
  minItems?: number | null
  maxItems?: number | null
  enum?: string[] | null
  oneOf?: Choice[] | null
  items?: { enum?: string[]; anyOf?: Choice[] }
}

const INPUT_TYPES: Record<string, string> = { email: "email", uri: "url", date: "date", "date-time": "datetime-local" }

interface Props {
  schema: FormElicitation["requestedSchema"]
  onAccept(content: Record<string, Value>): void
  onDecline(): void
}

export function Questionnaire({ schema, onAccept, onDecline }: Props) {
  const fields = Object.entries(schema.properties ?? {}) as [string, Field][]
  const isRequired = (name: string) => schema.required?.includes(name) ?? false

  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault()
    const form = event.currentTarget
    const data = new FormData(form)
    const content: [string, Value][] = []
    for (const [name, field] of fields) {
      const value = read(field, data.getAll(name).map(String), isRequired(name))
      const complaint = Array.isArray(value) && miscount(field, value.length)
      if (complaint) return complain(form.querySelector(`[name="${CSS.escape(name)}"]`), complaint)
      if (value !== undefined) content.push([name, value])
    }
    onAccept(Object.fromEntries(content))
  }

  return (
    <form onSubmit={submit}>
      <div className="fields">
        {fields.map(([name, field]) => (
          <Input key={name} name={name} field={field} required={isRequired(name)} />
        ))}
      </div>
      <div className="actions">
        <button type="submit" className="primary">
          Submit
        </button>
        <button type="button" onClick={onDecline}>
          Decline
        </button>
      </div>
    </form>
  )
}

function Input({ name, field, required }: { name: string; field: Field; required: boolean }) {
  const hintId = useId()
  const title = field.title ?? name
  const hint = field.description && <small id={hintId}>{field.description}</small>
  const plain = (field.enum ?? field.items?.enum)?.map((value): Choice => ({ const: value, title: value }))
  const choices = field.oneOf ?? field.items?.anyOf ?? plain

  if (choices) {
    const several = field.type === "array"
    return (
      <fieldset>
        <legend>{title}</legend>
        {hint}
        {choices.map((choice) => (
          <label key={choice.const} className="choice">
            <input
              type={several ? "checkbox" : "radio"}
              name={name}
              value={choice.const}
              required={required && !several}
              defaultChecked={[field.default].flat().includes(choice.const)}
            />
            <span>
              {choice.title} {choice.description && <small>{choice.description}</small>}
            </span>
          </label>
        ))}
      </fieldset>
    )
  }
  if (field.type === "boolean") {
    return (
      <label className="choice">
        <input type="checkbox" name={name} defaultChecked={field.default === true} />
        <span>
          {title} {hint}
        </span>
      </label>
    )
  }
  return (
    <div className="field">
      <label>
        {title}
        <input
          name={name}
          type={isNumber(field) ? "number" : (INPUT_TYPES[field.format ?? ""] ?? "text")}
          step={field.type === "number" ? "any" : undefined}
          required={required}
          defaultValue={String(field.default ?? "")}
          minLength={field.minLength ?? undefined}
          maxLength={field.maxLength ?? undefined}
          min={field.minimum ?? undefined}
          max={field.maximum ?? undefined}
          aria-describedby={hint ? hintId : undefined}
          autoComplete="off"
        />
      </label>
      {hint}
    </div>
  )
}

function isNumber(field: Field) {
  return field.type === "number" || field.type === "integer"
}

/** The answer to one field, or undefined for an optional one that was left empty. */
function read(field: Field, values: string[], required: boolean): Value | undefined {
  const [first] = values
  if (field.type === "boolean") return first !== undefined
  if (field.type === "array") return required || first !== undefined ? values : undefined
  if (!first) return undefined
  if (isNumber(field)) return Number(first)
  return field.format === "date-time" ? new Date(first).toISOString() : first
}

function miscount({ minItems, maxItems }: Field, count: number) {
  if (count < (minItems ?? 0)) return `Choose at least ${minItems}.`
  return count > (maxItems ?? count) && `Choose at most ${maxItems}.`
}

function complain(input: HTMLInputElement | null, message: string) {
  input?.setCustomValidity(message)
  input?.reportValidity()
  input?.form?.addEventListener("change", () => input.setCustomValidity(""), { once: true })
}
