/** The form for one more MCP server. */

import { useState } from "react"
import { Form, SelectField, TextField, Tick } from "./Form"
import type { Typed } from "./servers"
import { t } from "./words"

const EMPTY: Typed = { name: "", type: "stdio", program: "", detail: "", isDetailHarmless: false, pairs: "" }

export function NewServer({ onAdd, onCancel }: { onAdd(typed: Typed): void; onCancel(): void }) {
  const [typed, setTyped] = useState(EMPTY)
  const bound = <Name extends keyof Typed>(name: Name) => ({
    value: typed[name],
    onChange: (value: Typed[Name]) => setTyped({ ...typed, [name]: value }),
  })
  const isProgram = typed.type === "stdio"
  return (
    <Form onSubmit={() => onAdd(typed)}>
      <div className="side-by-side">
        <TextField label={t.name} autoFocus {...bound("name")} />
        <SelectField label={t.type} options={t.types} {...bound("type")} />
      </div>
      {typed.type === "sse" && <small>{t.sseHint}</small>}
      {isProgram && <TextField label={t.program} {...bound("program")} />}
      <div>
        {isProgram ? (
          <TextField label={t.args} hint={t.argsHint} lines {...bound("detail")} />
        ) : (
          <TextField label={t.url} {...bound("detail")} />
        )}
        <Tick label={isProgram ? t.argsHarmless : t.urlHarmless} {...bound("isDetailHarmless")} />
      </div>
      <TextField
        label={isProgram ? t.env : t.headers}
        hint={isProgram ? t.envHint : t.headersHint}
        lines
        {...bound("pairs")}
      />
      <div className="actions">
        <button type="button" onClick={onCancel}>
          {t.cancel}
        </button>
        <button type="submit" className="primary">
          {t.addServer}
        </button>
      </div>
    </Form>
  )
}
