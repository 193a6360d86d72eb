// A map in a JSON file. It stands where your application has its database.

import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"

const VERSION = 1

export function readTable(file) {
  if (!existsSync(file)) return new Map()
  const { version, rows } = JSON.parse(readFileSync(file, "utf8"))
  if (version !== VERSION) throw new Error(`${file} has version ${version}, and this program reads ${VERSION}`)
  return new Map(Object.entries(rows))
}

export function changeTable(file, change) {
  const table = readTable(file)
  change(table)
  mkdirSync(dirname(file), { recursive: true })
  const draft = `${file}.${process.pid}`
  writeFileSync(draft, JSON.stringify({ version: VERSION, rows: Object.fromEntries(table) }, null, 2), { mode: 0o600 })
  renameSync(draft, file)
}
