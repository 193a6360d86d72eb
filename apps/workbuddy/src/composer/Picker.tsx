/** A compact choice. The browser's own select lies over it unseen, so keyboards, screen readers and phones just work. */

import { ChevronDown } from "lucide-react"
import type { ReactNode } from "react"

export interface Choice {
  value: string
  name: string
}

interface Props {
  label: string
  icon?: ReactNode
  value: string
  choices: Choice[]
  disabled?: boolean
  onChange(value: string): void
}

export function Picker({ label, icon, value, choices, disabled, onChange }: Props) {
  const current = choices.find((choice) => choice.value === value)
  const name = current?.name ?? value
  return (
    <span className="pill" title={label}>
      {icon}
      <span aria-hidden>{/^default/i.test(name) ? `${label}: default` : name}</span>
      <ChevronDown />
      <select aria-label={label} value={value} disabled={disabled} onChange={(event) => onChange(event.target.value)}>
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
