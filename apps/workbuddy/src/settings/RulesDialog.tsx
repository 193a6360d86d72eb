/** A conversation's rules, in the order in which they are tried. */

import type { ConversationSnapshot, Rule, RuleKind, RuleVerdict } from "@alwith/api"
import { ArrowDown, ArrowUp, Trash2 } from "lucide-react"
import { useRef, useState } from "react"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Form, Refusal, RowButton, SelectField, TextField, Tick } from "./Form"
import { identityOf, useChangeRules } from "./rules"
import { t } from "./words"

export function RulesDialog({ snapshot, onClose }: { snapshot: ConversationSnapshot; onClose(): void }) {
  const { rules, readOnly } = snapshot
  const changeRules = useChangeRules()
  const { run, error } = useAction()
  const list = useRef<HTMLDivElement>(null)
  const identities = rules.map(identityOf)

  function add(rule: Rule) {
    return run(() =>
      changeRules((latest) => {
        if (latest.map(identityOf).includes(identityOf(rule))) throw new Error(t.sameRule)
        return [...latest, rule]
      }),
    )
  }

  /** Moves a rule by `step` places, or without one removes it. */
  function move(rule: Rule, step?: number) {
    if (!step) list.current?.focus()
    return run(() =>
      changeRules((latest) => {
        const index = latest.map(identityOf).indexOf(identityOf(rule))
        if (index === -1) return latest
        const others = latest.toSpliced(index, 1)
        return step ? others.toSpliced(Math.max(0, index + step), 0, rule) : others
      }),
    )
  }

  return (
    <Dialog title={t.rules} onClose={onClose}>
      <p className="detail">{t.rulesIntro}</p>
      <div ref={list} className="settings-list" tabIndex={-1}>
        {rules.length === 0 && <p>{t.noRules}</p>}
        <ol aria-label={t.rules} hidden={rules.length === 0}>
          {rules.map((rule, index) => (
            // Another program may have given one rule twice.
            <li key={identities.indexOf(identityOf(rule)) === index ? identityOf(rule) : index}>
              <strong className={`verdict-${rule.then}`}>{t.verdicts[rule.then]}</strong>
              <Conditions rule={rule} />
              {!readOnly && (
                <div>
                  <RowButton name={t.up} icon={<ArrowUp />} off={index === 0} act={() => move(rule, -1)} />
                  <RowButton name={t.down} icon={<ArrowDown />} off={!rules[index + 1]} act={() => move(rule, 1)} />
                  <RowButton name={t.remove} icon={<Trash2 />} act={() => move(rule)} />
                </div>
              )}
            </li>
          ))}
        </ol>
      </div>
      {!readOnly && <NewRule onAdd={add} />}
      <Refusal error={error} />
      <p className="detail">{t.noSandbox}</p>
    </Dialog>
  )
}

function Conditions({ rule: { kind, command, paths } }: { rule: Rule }) {
  const isCommand = command !== undefined && (kind ?? "execute") === "execute"
  return (
    <p>
      {isCommand ? t.beginsWith : kind ? t.kinds[kind] : t.anyKind} {command && <code>{command}</code>}
      {paths && <small>{t.inFolder}</small>}
    </p>
  )
}

function NewRule({ onAdd }: { onAdd(rule: Rule): Promise<boolean> }) {
  const [then, setThen] = useState<RuleVerdict>("allow")
  const [kind, setKind] = useState<RuleKind | "">("execute")
  const [command, setCommand] = useState("")
  const [inFolder, setInFolder] = useState(true)
  const isCommand = kind === "execute"
  const hasFiles = ["", "read", "edit", "delete", "move", "search"].includes(kind)

  async function add() {
    const paths = hasFiles && inFolder ? "cwd" : undefined
    const rule = { then, kind: kind || undefined, command: isCommand ? command.trim() : undefined, paths } as const
    if (await onAdd(rule)) setCommand("")
  }

  return (
    <Form onSubmit={add}>
      <div className="side-by-side">
        <SelectField label={t.verdict} options={t.verdicts} value={then} onChange={setThen} />
        <SelectField<RuleKind | "">
          label={t.kind}
          options={{ ...t.kinds, "": t.anyKind }}
          value={kind}
          onChange={setKind}
        />
      </div>
      {/* It is required, or a second Enter would add a rule that allows every command. */}
      {isCommand && <TextField label={t.command} required value={command} onChange={setCommand} />}
      {hasFiles && <Tick label={t.inFolder} value={inFolder} onChange={setInFolder} />}
      <div className="actions">
        <button type="submit" className="primary">
          {t.addRule}
        </button>
      </div>
    </Form>
  )
}
