/** The registry's agents, to install, update and remove. */

import { describeError, type RuntimeInstalledEngine, type RuntimeRegistryAgent, reasonOf } from "@alwith/api"
import { useCallback, useEffect, useRef, useState } from "react"
import { usePort } from "../chat"
import { Problem } from "../parts/Problem"
import { type Agent, AgentRow } from "./AgentRow"
import { useAnswer } from "./answer"
import { useEngineChanges } from "./engines"
import { Pending } from "./Notes"
import { t } from "./words"

/** A list that is longer gets a field to search it. */
const SHORT_LIST = 5

export function Agents({ onInstalled }: { onInstalled(engine: string): void }) {
  const port = usePort()
  const registry = useAnswer(useCallback(() => port.engineRegistry(), [port]))
  const installed = useAnswer(useCallback(() => port.installedEngines(), [port]))
  const { changes } = useEngineChanges()
  const [query, setQuery] = useState("")
  const list = useRef<HTMLUListElement>(null)
  useEffect(() => {
    if (changes > 0) installed.reload()
  }, [changes, installed.reload])

  function retry() {
    list.current?.focus()
    registry.reload()
  }

  if (reasonOf(registry.error) === "unsupported") return <p className="detail">{t.fixedTable}</p>
  const agents = merge(registry.value?.agents ?? [], installed.value ?? [])
  const wanted = query.trim().toLowerCase()
  const found = agents.filter(({ id, name, description }) =>
    `${id} ${name} ${description}`.toLowerCase().includes(wanted),
  )
  return (
    <>
      <p className="detail">{t.trust}</p>
      {registry.error && !registry.asking && (
        <Problem title={t.noRegistry}>
          <p>{t.noRegistryAdvice}</p>
          <p className="detail">{describeError(registry.error)}</p>
          <div className="actions">
            <button type="button" onClick={retry}>
              {t.retry}
            </button>
          </div>
        </Problem>
      )}
      {agents.length > SHORT_LIST && (
        <input
          type="search"
          className="line-input"
          aria-label={t.findAgent}
          placeholder={t.findAgent}
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
      )}
      <ul ref={list} className="agent-list" tabIndex={-1}>
        {found.map((agent) => (
          <AgentRow key={agent.id} agent={agent} onInstalled={() => onInstalled(agent.engine)} />
        ))}
      </ul>
      {registry.asking && <Pending>{t.loading}</Pending>}
      {registry.value && found.length === 0 && <p className="detail">{t.noAgents}</p>}
    </>
  )
}

/** An agent that the registry does not list, or not now, can still be removed. */
function merge(listed: RuntimeRegistryAgent[], installed: RuntimeInstalledEngine[]): Agent[] {
  const unlisted = installed.filter(({ id }) => !listed.some((agent) => agent.id === id))
  return [...unlisted, ...listed].map((agent) => ({
    description: "",
    ...agent,
    installed: installed.find(({ id }) => id === agent.id)?.version ?? null,
  }))
}
