// Runs commands as a user of a rig's runtime would: with its home, its state directory and nothing else.

import { execFile } from "node:child_process"
import { BINARY, type Rig } from "../harness/index.ts"

export interface Ended {
  code: number | string
  stdout: string
  stderr: string
}

export function environmentOf(rig: Rig): Record<string, string> {
  return { ...rig.env, ALWITH_RUNTIME_JOURNAL: rig.state, ALWITH_RUNTIME_ENGINES: JSON.stringify(rig.engines) }
}

export function execute(rig: Rig, cwd: string, file: string, args: string[], stdin = ""): Promise<Ended> {
  return new Promise((resolve) => {
    const child = execFile(file, args, { cwd, env: environmentOf(rig) }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? String(error.signal)) : 0, stdout, stderr }),
    )
    child.stdin?.end(stdin)
  })
}

export function cli(rig: Rig, ...args: string[]): Promise<Ended> {
  return execute(rig, rig.dir, BINARY, args)
}

interface Row {
  sessionId: string | null
  state: string | null
  owner: string | null
  pid: number | null
  cwd: string | null
}

/** What `ps --all` says of the session in a directory. */
export async function listed(rig: Rig, cwd: string): Promise<Row | undefined> {
  const rows: Row[] = JSON.parse((await cli(rig, "ps", "--all", "--json")).stdout)
  return rows.find((row) => row.cwd === cwd)
}
