/** Lists, adds and removes MCP servers. A change is saved at once, unless the secrets of another server are missing. */

import { Plus, Trash2 } from "lucide-react"
import { useRef, useState } from "react"
import { useAction } from "../parts/action"
import { Form, Refusal, RowButton, TextField } from "./Form"
import { NewServer } from "./NewServer"
import { lacksSecrets, type Outline, originOf, parse, type Secrets, withSecrets } from "./servers"
import { t } from "./words"

interface Props {
  saved: Outline[]
  /** Whether missing secrets are wanted now, and not only for a change. */
  needsSecrets: boolean
  readOnly?: boolean
  onSave(outlines: Outline[]): Promise<unknown>
}

/** Laid over the saved list, so that what another window does to that meanwhile is kept. */
const NO_CHANGE = { added: [] as Outline[], removed: [] as string[] }
type Change = typeof NO_CHANGE

export function ServerList({ saved, needsSecrets, readOnly, onSave }: Props) {
  const [change, setChange] = useState(NO_CHANGE)
  const [adding, setAdding] = useState(false)
  const [secrets, setSecrets] = useState<Record<string, Secrets>>({})
  const { run, error, dismiss } = useAction()
  const list = useRef<HTMLDivElement>(null)

  function listAfter({ added, removed }: Change) {
    const kept = saved.filter(({ name }) => !added.some((it) => it.name === name))
    return [...kept, ...added].filter(({ id }) => !removed.includes(id))
  }
  const outlines = listAfter(change)
  const lacking = !readOnly && (needsSecrets || change !== NO_CHANGE) ? outlines.filter(lacksSecrets) : []
  const secretsOf = ({ id, names }: Outline) => secrets[id] ?? { detail: "", values: names.map(() => "") }

  async function apply(next: Change) {
    const canSave = !listAfter(next).some(lacksSecrets)
    if (canSave) await onSave(listAfter(next))
    setChange(canSave ? NO_CHANGE : next)
    list.current?.focus()
  }

  const add = (outline: Outline) => apply({ ...change, added: [...change.added, outline] })
  const remove = ({ id }: Outline) => apply({ ...change, removed: [...change.removed, id] })

  function giveSecrets() {
    const given = lacking.map((outline) => {
      const entered = secretsOf(outline)
      const isAddress = outline.type !== "stdio" && outline.detail === null
      return withSecrets({ ...outline, target: isAddress ? originOf(entered.detail.trim()) : outline.target }, entered)
    })
    return apply({ ...change, added: [...change.added, ...given] })
  }

  function stopAdding() {
    dismiss()
    setAdding(false)
    list.current?.focus()
  }

  return (
    <>
      <p className="detail">{t.serversIntro}</p>
      <div ref={list} className="settings-list" tabIndex={-1}>
        {outlines.length === 0 && <p>{t.noServers}</p>}
        <ul aria-label={t.servers} hidden={outlines.length === 0}>
          {outlines.map((outline) => (
            <li key={outline.name}>
              <p>
                <strong>{outline.name}</strong>
                <small>{summaryOf(outline)}</small>
              </p>
              {!readOnly && (
                <RowButton
                  name={t.removeServer(outline.name)}
                  icon={<Trash2 />}
                  act={() => run(() => remove(outline))}
                />
              )}
            </li>
          ))}
        </ul>
      </div>
      {lacking.length > 0 && !adding && (
        <Form onSubmit={() => run(giveSecrets)}>
          <p role="status">{needsSecrets ? t.secretsDue : t.secretsForChange}</p>
          {lacking.map((outline) => (
            <SecretFields
              key={outline.id}
              outline={outline}
              secrets={secretsOf(outline)}
              onChange={(entered) => setSecrets({ ...secrets, [outline.id]: entered })}
            />
          ))}
          <div className="actions">
            <button type="submit" className="primary">
              {t.apply}
            </button>
          </div>
        </Form>
      )}
      {readOnly ? null : adding ? (
        <NewServer onAdd={(typed) => run(() => add(parse(typed, outlines)).then(stopAdding))} onCancel={stopAdding} />
      ) : (
        <button type="button" className="settings-add" onClick={() => setAdding(true)}>
          <Plus /> {t.newServer}
        </button>
      )}
      <Refusal error={error} />
    </>
  )
}

function summaryOf({ type, target, detail, names }: Outline) {
  const place = type === "stdio" ? `${target} ${detail?.replaceAll("\n", " ") ?? "…"}` : (detail ?? `${target}/…`)
  return [type, place.trim(), ...names].join(" · ")
}

function SecretFields(props: { outline: Outline; secrets: Secrets; onChange(secrets: Secrets): void }) {
  const { outline, secrets, onChange } = props
  const isProgram = outline.type === "stdio"
  return (
    <fieldset className="controls">
      <legend>{outline.name}</legend>
      {outline.detail === null && (
        <TextField
          label={isProgram ? t.args : t.url}
          hint={isProgram ? t.argsHint : undefined}
          lines={isProgram}
          required
          value={secrets.detail}
          onChange={(detail) => onChange({ ...secrets, detail })}
        />
      )}
      {outline.names.map((name, index) => (
        <TextField
          key={name}
          label={name}
          value={secrets.values[index] ?? ""}
          required
          onChange={(value) => onChange({ ...secrets, values: secrets.values.with(index, value) })}
        />
      ))}
    </fieldset>
  )
}
