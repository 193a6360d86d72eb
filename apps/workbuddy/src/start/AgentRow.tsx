/** One agent of the registry, with what can be done about it. */

import type { RuntimeRegistryAgent } from "@alwith/api"
import { Check, ShieldAlert } from "lucide-react"
import { useRef, useState } from "react"
import { usePort } from "../chat"
import { Link } from "../text/Link"
import { type Change, changeEngine, type Progress, useEngineChanges } from "./engines"
import { Refusal } from "./Notes"
import { t } from "./words"

export type Agent = Pick<RuntimeRegistryAgent, "id" | "engine" | "name" | "version" | "installed"> &
  Partial<RuntimeRegistryAgent>

export function AgentRow({ agent, onInstalled }: { agent: Agent; onInstalled(): void }) {
  const port = usePort()
  const { id, name, version, description, website, checksum, unavailable, installed } = agent
  const changes = useEngineChanges()
  const progress = changes.progress[id]
  const error = changes.errors[id]
  const [confirming, setConfirming] = useState(false)
  const row = useRef<HTMLLIElement>(null)

  /** Each button gives way to others, which must not get its focus. */
  const button = (label: string, act: () => void, className?: string) => {
    function onClick() {
      row.current?.focus()
      act()
    }
    return (
      <button type="button" className={className} onClick={onClick}>
        {label}
      </button>
    )
  }

  async function change(kind: Change) {
    setConfirming(false)
    if ((await changeEngine(port, id, kind)) && kind === "install") onInstalled()
  }

  return (
    <li ref={row} tabIndex={-1} aria-label={name}>
      <div className="agent-about">
        <p>
          <strong>{name}</strong>{" "}
          <small>{installed && installed !== version ? `${installed} → ${version}` : version}</small>
          {installed && (
            <small className="agent-installed">
              <Check /> {t.installed}
            </small>
          )}
        </p>
        <p className="detail">
          {description} {website && <Link href={website}>{t.website}</Link>}
        </p>
        {unavailable && <p className="detail">{`${t.unavailable} ${unavailable}`}</p>}
        {checksum === "none" && (
          <p className="agent-warning">
            <ShieldAlert /> {t.noChecksum}
          </p>
        )}
        {error && <Refusal error={error}>{t.changeFailed}</Refusal>}
        {confirming && <p role="alert">{t.confirmRemoval}</p>}
      </div>
      {progress && <Meter progress={progress} />}
      {!progress && confirming && (
        <div className="actions">
          {button(t.remove, () => change("remove"), "danger")}
          {button(t.cancel, () => setConfirming(false))}
        </div>
      )}
      {!progress && !confirming && (
        <div className="actions">
          {!unavailable && !installed && button(t.install, () => change("install"))}
          {!unavailable && installed && installed !== version && button(t.update, () => change("update"))}
          {installed && button(t.remove, () => setConfirming(true), "quiet")}
        </div>
      )}
    </li>
  )
}

function Meter({ progress: { step, bytes, total } }: { progress: Progress }) {
  return (
    <div className="agent-progress">
      <small>
        <span role="status">{t.steps[step]}</span> {bytes ? `${(bytes / 1e6).toFixed(1)} MB` : ""}
      </small>
      <progress aria-label={t.steps[step]} max={total || undefined} value={total ? (bytes ?? 0) : undefined} />
    </div>
  )
}
