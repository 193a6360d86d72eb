/** One field of a questionnaire. */

import { type ChangeEvent, useId } from "react"
import { type Entry, type Field, hasInexactDefault } from "./fields"
import { t } from "./words"

interface Props {
  field: Field
  entry: Entry
  complaint?: string
  onChange(entry: Entry): void
}

export function Control({ field, entry, complaint, onChange }: Props) {
  const id = useId()
  const { kind, schema, required } = field
  const title = (
    <>
      {schema.title || field.name}
      {required && kind !== "boolean" && <small className="required"> {t.required}</small>}
    </>
  )
  const hint = (
    <small id={`${id}-hint`}>
      {schema.description} {hasInexactDefault(field) && t.inexactDefault}
    </small>
  )
  const problem = complaint && (
    <small id={`${id}-complaint`} className="field-complaint">
      {complaint}
    </small>
  )
  const shared = {
    name: field.name,
    "aria-describedby": `${id}-hint ${id}-complaint`,
    "aria-invalid": complaint !== undefined,
  }

  if (typeof entry === "boolean") {
    return (
      <label className="choice">
        <input {...shared} type="checkbox" checked={entry} onChange={(event) => onChange(event.target.checked)} />
        <span>
          {title} {hint}
        </span>
      </label>
    )
  }

  if (Array.isArray(entry)) {
    const toggled = (value: string) => (entry.includes(value) ? entry.filter((it) => it !== value) : [...entry, value])
    return (
      <fieldset className="control">
        <legend>{title}</legend>
        {hint}
        {field.choices.map(({ const: value, title, description }) => (
          <label key={value} className="choice">
            <input
              {...shared}
              type={kind === "one" ? "radio" : "checkbox"}
              checked={entry.includes(value)}
              onChange={() => onChange(kind === "one" ? [value] : toggled(value))}
            />
            <span>
              {title || String(value) || "“”"} {description && <small>{description}</small>}
            </span>
          </label>
        ))}
        {kind === "one" && !required && (
          <button type="button" className="quiet" aria-disabled={entry.length === 0} onClick={() => onChange([])}>
            {t.clear}
          </button>
        )}
        {problem}
      </fieldset>
    )
  }

  const typed = {
    ...shared,
    id,
    required,
    value: entry,
    // An answer may be a secret, which the browser should neither remember nor send to a spelling service.
    autoComplete: "off",
    spellCheck: false,
    onChange: (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) => onChange(event.target.value),
  }
  return (
    <div className="control">
      <label htmlFor={id}>{title}</label>
      {hint}
      {kind === "text" && <textarea {...typed} rows={Math.min(8, entry.split("\n").length)} />}
      {kind === "number" && <input {...typed} inputMode={(schema.minimum ?? -1) < 0 ? "text" : "decimal"} />}
      {kind === "date" && <input {...typed} type="date" />}
      {kind === "date-time" && <input {...typed} type="datetime-local" />}
      {kind === "unknown" ? <small className="field-complaint">{t.unknownField}</small> : problem}
    </div>
  )
}
