/** The pickers: the engine, and each option that the agent offers, such as its model and mode. */

import { isBooleanOption, isGroupedSelect, isSelectOption, type Session } from "@alwith/api"
import { Bot } from "lucide-react"
import { engineName } from "../names"
import { Picker } from "./Picker"
import { t } from "./words"

interface Props {
  options: Session["configOptions"]
  onChange(configId: string, value: string | boolean): void
}

/** The later, the further left. The mode says what the agent may do, so it is in sight on a phone too. */
const FIRST: unknown[] = ["model", "mode"]

export function Options({ options, onChange }: Props) {
  const ordered = options.toSorted((a, b) => FIRST.indexOf(b.category) - FIRST.indexOf(a.category))
  return ordered.map((option) => {
    const { configId, name } = option
    if (isBooleanOption(option)) {
      return (
        <label key={configId} className="pill">
          <input
            type="checkbox"
            checked={option.currentValue}
            onChange={(event) => onChange(configId, event.target.checked)}
          />
          {name}
        </label>
      )
    }
    if (!isSelectOption(option)) return null
    const choices = isGroupedSelect(option.options)
      ? option.options.flatMap((group) => group.options.map((one) => ({ ...one, name: `${group.name}: ${one.name}` })))
      : option.options
    return (
      <Picker
        key={configId}
        label={name}
        value={option.currentValue}
        choices={choices}
        onChange={(value) => onChange(configId, value)}
      />
    )
  })
}

interface EngineProps {
  engines: string[]
  engine: string
  disabled: boolean
  onChange(engine: string): void
}

export function EnginePicker({ engines, engine, ...rest }: EngineProps) {
  const choices = engines.map((value) => ({ value, name: engineName(value) }))
  return <Picker label={t.engine} icon={<Bot />} value={engine} choices={choices} {...rest} />
}
