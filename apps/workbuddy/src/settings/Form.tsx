/** The forms of the settings, and their fields. */

import { describeError } from "@alwith/api"
import { type ReactNode, useId } from "react"
import { isComposing } from "../parts/keys"
import "./settings.css"

export function Form({ onSubmit, children }: { onSubmit(): void; children: ReactNode }) {
  return (
    <form
      className="controls settings-form"
      onKeyDown={(event) => event.key === "Enter" && isComposing(event) && event.preventDefault()}
      onSubmit={(event) => {
        event.preventDefault()
        onSubmit()
      }}
    >
      {children}
    </form>
  )
}

interface Props<Value> {
  label: string
  value: Value
  onChange(value: Value): void
}

type TextProps = Props<string> & { hint?: string; lines?: boolean; required?: boolean; autoFocus?: boolean }

/** What is typed here may be a secret, so the browser neither remembers it nor checks its spelling. */
export function TextField({ label, hint, lines, onChange, ...rest }: TextProps) {
  const id = useId()
  const Tag = lines ? "textarea" : "input"
  return (
    <div className="control">
      <label htmlFor={id}>{label}</label>
      <Tag
        {...rest}
        id={id}
        aria-describedby={hint && `${id}-hint`}
        autoComplete="off"
        autoCapitalize="off"
        spellCheck={false}
        onChange={(event) => onChange(event.target.value)}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  )
}

export function SelectField<Value extends string>(props: Props<Value> & { options: Record<Value, string> }) {
  const id = useId()
  return (
    <div className="control">
      <label htmlFor={id}>{props.label}</label>
      <select id={id} value={props.value} onChange={(event) => props.onChange(event.target.value as Value)}>
        {Object.entries<string>(props.options).map(([value, name]) => (
          <option key={value} value={value}>
            {name}
          </option>
        ))}
      </select>
    </div>
  )
}

export function Tick({ label, value, onChange }: Props<boolean>) {
  return (
    <label className="choice">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  )
}

/** It stays focusable while it is off. */
export function RowButton({ name, icon, off, act }: { name: string; icon: ReactNode; off?: boolean; act(): void }) {
  return (
    <button
      type="button"
      className="icon"
      aria-label={name}
      title={name}
      aria-disabled={off}
      onClick={() => off || act()}
    >
      {icon}
    </button>
  )
}

/** Why a change was not made. It scrolls into sight, since a dialog may be higher than the screen. */
export function Refusal({ error }: { error: Error | null }) {
  if (!error) return null
  return (
    <p ref={reveal} className="field-complaint" role="alert">
      {describeError(error)}
    </p>
  )
}

function reveal(element: HTMLElement | null) {
  element?.scrollIntoView({ block: "nearest" })
}
