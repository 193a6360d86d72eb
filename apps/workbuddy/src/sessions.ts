/** The list of sessions: those that the runtime has stored, each with its run state if it has one. */

import type { FrameRuntimeClient, RuntimeStoredSession, SessionRunState } from "@alwith/api"
import { useEffect, useState } from "react"

export interface Listed extends RuntimeStoredSession {
  run?: SessionRunState
}

const PAGE = 100

export function useSessions(port: FrameRuntimeClient) {
  const [sessions, setSessions] = useState<Listed[] | null>(null)
  const [query, setQuery] = useState({ limit: PAGE })
  const [more, setMore] = useState(false)

  useEffect(() => {
    let wanted = true
    let reading = false
    let stale = false
    // However fast the run states change, one read is under way at a time.
    async function read() {
      stale = true
      if (reading) return
      reading = true
      while (stale && wanted) {
        stale = false
        const both = await Promise.all([port.sessions(query), port.runStates()]).catch(() => null)
        if (!both || !wanted) break
        const runs = new Map(both[1].map((run) => [run.sessionId, run]))
        const own = both[0].filter((stored) => !stored.parentSessionId)
        setSessions(own.map((stored) => ({ ...stored, run: runs.get(stored.sessionId) })))
        setMore(both[0].length === query.limit)
      }
      reading = false
    }
    const listening = port.onRunStates(read)
    // Another window may have renamed or deleted a session that has no run state.
    addEventListener("focus", read)
    read()
    return () => {
      wanted = false
      listening.then((stop) => stop())
      removeEventListener("focus", read)
    }
  }, [port, query])

  return {
    sessions,
    refresh: () => setQuery({ ...query }),
    showMore: more ? () => setQuery({ limit: query.limit + PAGE }) : undefined,
  }
}

export function useEngines(port: FrameRuntimeClient) {
  const [engines, setEngines] = useState<string[] | null>(null)
  useEffect(() => {
    // It fails only when the connection does, which the page shows.
    port.engines().then(
      (all) => setEngines(all.map(({ name }) => name)),
      () => {},
    )
  }, [port])
  return engines
}

export function titleOf(session: Listed | undefined) {
  return session?.run?.title || session?.title || "New session"
}

export function folderName(path: string) {
  return path.split(/[\\/]/).findLast(Boolean) ?? path
}

const ENGINE_NAMES = new Map([["opencode", "OpenCode"]])

export function engineName(engine: string) {
  return ENGINE_NAMES.get(engine) ?? engine.charAt(0).toUpperCase() + engine.slice(1)
}
