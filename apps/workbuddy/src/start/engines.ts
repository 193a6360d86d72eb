/** The engines that the runtime offers, and the changes to them that this tab has asked for. */

import type { FrameRuntimeClient, RuntimeEngineProgress } from "@alwith/api"
import { useEffect, useSyncExternalStore } from "react"
import { usePort } from "../chat"
import { tabStore } from "../stored"

export type Change = "install" | "update" | "remove"

export interface Progress {
  step: RuntimeEngineProgress["step"] | "removing"
  bytes?: number | null
  total?: number | null
}

interface State {
  /** Null until they are known. */
  names: string[] | null
  /** By the agent's id in the registry. */
  progress: Record<string, Progress | undefined>
  errors: Record<string, Error | undefined>
  /** How many changes have ended. */
  changes: number
}

let state: State = { names: null, progress: {}, errors: {}, changes: 0 }
const listeners = new Set<() => void>()

function set(part: Partial<State>) {
  state = { ...state, ...part }
  for (const listener of listeners) listener()
}

function subscribe(listener: () => void) {
  listeners.add(listener)
  return () => listeners.delete(listener)
}

async function refresh(port: FrameRuntimeClient) {
  // It fails only when the connection does, which the page shows.
  const engines = await port.engines().catch(() => null)
  if (engines) set({ names: engines.map(({ name }) => name) })
}

/** The changes under way are noted, so that the page follows them again after a reload. Each is safe to repeat. */
function noted(): Record<string, Change | undefined> {
  return JSON.parse(tabStore.getItem("engine-changes") ?? "{}")
}

function note(id: string, change: Change | undefined) {
  tabStore.setItem("engine-changes", JSON.stringify({ ...noted(), [id]: change }))
}

/** Tells whether it succeeded. It goes on when the component that asked is gone. */
export async function changeEngine(port: FrameRuntimeClient, id: string, change: Change): Promise<boolean> {
  if (state.progress[id]) return false
  const report = (progress?: Progress) => set({ progress: { ...state.progress, [id]: progress } })
  note(id, change)
  report({ step: change === "remove" ? "removing" : "resolving" })
  set({ errors: { ...state.errors, [id]: undefined } })
  try {
    if (change === "install") await port.engineInstall(id, report)
    else if (change === "update") await port.engineUpdate(id, report)
    else await port.engineRemove(id)
    await refresh(port)
    return true
  } catch (error) {
    set({ errors: { ...state.errors, [id]: error as Error } })
    return false
  } finally {
    note(id, undefined)
    report(undefined)
    set({ changes: state.changes + 1 })
  }
}

export function useEngineChanges() {
  return useSyncExternalStore(subscribe, () => state)
}

/** Null until they are known. */
export function useEngines() {
  const port = usePort()
  useEffect(() => {
    for (const [id, change] of Object.entries(noted())) if (change) changeEngine(port, id, change)
    // Another window, or the command line, may have installed one.
    const read = () => refresh(port)
    read()
    addEventListener("focus", read)
    return () => removeEventListener("focus", read)
  }, [port])
  return useSyncExternalStore(subscribe, () => state.names)
}
