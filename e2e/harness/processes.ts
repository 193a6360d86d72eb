// Looking at processes, and ending those that a test started.

import type { ChildProcess } from "node:child_process"
import { once } from "node:events"
import { readdirSync, readFileSync } from "node:fs"
import { createInterface } from "node:readline"
import type { RuntimeClient } from "@alwith/api"

function statusOf(pid: number | string): { state: string; parent: number } | null {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8")
    const [state = "", parent] = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
    return { state, parent: Number(parent) }
  } catch {
    return null
  }
}

export function isAlive(pid: number): boolean {
  return (statusOf(pid)?.state ?? "Z") !== "Z"
}

export async function pidOf(port: RuntimeClient, agentId: string): Promise<number> {
  const pid = (await port.agents()).find((agent) => agent.agentId === agentId)?.pid
  if (!pid) throw new Error(`no agent ${agentId} is running`)
  return pid
}

export function descendantsOf(pid: number): number[] {
  const all = readdirSync("/proc").map(Number).filter(Boolean)
  const parents = new Map(all.map((each) => [each, statusOf(each)?.parent]))
  const below = (parent: number): number[] =>
    all.filter((each) => parents.get(each) === parent).flatMap((child) => [child, ...below(child)])
  return below(pid)
}

export async function stopProcess(child: ChildProcess, signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return
  child.kill(signal)
  await once(child, "exit")
}

export async function firstLine(child: ChildProcess): Promise<string> {
  if (child.stdout) for await (const line of createInterface(child.stdout)) return line
  throw new Error(`${child.spawnfile} ended without printing a line`)
}
