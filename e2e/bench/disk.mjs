// Measures a runtime's state directory.

import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

/** Longer than the runtime waits before it compresses what it has stored. */
const QUIET_MS = 7000

function filesIn(directory) {
  const names = readdirSync(directory, { recursive: true })
  return names.map((name) => statSync(join(directory, name), { throwIfNoEntry: false })).filter((it) => it?.isFile())
}

/** The bytes of all files, SQLite's write-ahead log among them. */
export const sizeOf = (directory) => filesIn(directory).reduce((sum, { size }) => sum + size, 0)

/** The size once nothing has been written for a while. */
export async function settledSizeOf(directory) {
  const lastWrite = () => Math.max(...filesIn(directory).map(({ mtimeMs }) => mtimeMs))
  while (Date.now() - lastWrite() < QUIET_MS) await sleep(250)
  return sizeOf(directory)
}

/** The bytes of the database alone. The write-ahead log keeps its size for as long as frames come. */
export const databaseSizeOf = (directory) => statSync(join(directory, "journal.db")).size
