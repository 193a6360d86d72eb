/** A compact choice. The browser's own select lies over it unseen, so keyboards, screen readers and phones just work. */

import { ChevronDown } from "lucide-react"
import type { KeyboardEvent, ReactNode } from "react"
import { t } from "./words"

interface Choice {
  value: string
  name: string
}

interface Props {
  label: string
  icon?: ReactNode
  value: string
  choices: Choice[]
  /** It keeps the focus, which a select that is really disabled would drop. */
  disabled?: boolean
  onChange(value: string): void
}

export function Picker({ label, icon, value, choices, disabled, onChange }: Props) {
  const current = choices.find((choice) => choice.value === value)
  const name = current?.name ?? value
  return (
    <span className="pill" title={label}>
      {icon}
      <span aria-hidden>{/^default/i.test(name) ? t.byDefault(label) : name}</span>
      <ChevronDown />
      <select
        aria-label={label}
        value={value}
        aria-disabled={disabled}
        onKeyDown={openInstead}
        onChange={(event) => disabled || onChange(event.target.value)}
      >
        {!current && <option disabled>{value}</option>}
        {choices.map((choice) => (
          <option key={choice.value} value={choice.value}>
            {choice.name}
          </option>
        ))}
      </select>
    </span>
  )
}

/** On a closed select, a letter or an arrow chooses at once and unseen. Here it opens the list. */
function openInstead(event: KeyboardEvent<HTMLSelectElement>) {
  const { key, ctrlKey, metaKey, altKey, currentTarget } = event
  if (ctrlKey || metaKey || altKey || !/^(\S|Arrow.*|Page.*|Home|End)$/u.test(key)) return
  event.preventDefault()
  currentTarget.showPicker?.()
}
