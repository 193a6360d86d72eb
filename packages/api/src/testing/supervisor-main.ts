// The parent of a test's runtime. It outlives the test's process, however that ends, to leave nothing behind.
//
// Arguments: the scratch directory to make, the executable, and its flags. Each line of stdin is `start URL` or `kill`,
// and its end is the order to clean up. Each line of stdout is a `Report`.

import { type ChildProcess, spawn, spawnSync } from "node:child_process"
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { readLines } from "../node/lines.js"

export type Report =
  | { type: "log"; line: string }
  | { type: "ready"; url: string; pid: number }
  /** The runtime is not running: it has ended, or could not be started. */
  | { type: "gone"; why: string }

const GRACE_MS = 10_000

const [directory = "", binary = "", ...flags] = process.argv.slice(2)
const state = join(directory, "state")
let runtime: ChildProcess | undefined
let gone: Promise<void> = Promise.resolve()
let isEnding = false

function report(message: Report): void {
  process.stdout.write(`${JSON.stringify(message)}\n`)
}

function start(url: string): void {
  const args = ["--listen", url, "--journal", state, "--parent-pid", String(process.pid), ...flags]
  const child = spawn(binary, args, { stdio: ["ignore", "pipe", "pipe"], windowsHide: true })
  let failure: string | undefined
  runtime = child
  readLines(child.stderr, (line) => report({ type: "log", line }))
  readLines(child.stdout, (line) => {
    if (!line.startsWith('{"type":"ready"')) report({ type: "log", line })
    else report({ type: "ready", url: JSON.parse(line).url, pid: Number(child.pid) })
  })
  child.on("error", ({ message }) => {
    failure = `cannot run ${binary} (${message}); install @alwith/runtime, or set the option "binary"`
  })
  // A keeper or a module may hold the pipes open after the runtime was killed.
  child.on("exit", () => setTimeout(() => [child.stdout.destroy(), child.stderr.destroy()], 200).unref())
  gone = new Promise((resolve) => {
    child.on("close", (code, signal) => {
      report({ type: "gone", why: failure ?? `the runtime exited with ${signal ?? `code ${code}`}` })
      resolve()
    })
  })
}

async function cleanUp(): Promise<void> {
  if (isEnding) return
  isEnding = true
  runtime?.kill("SIGTERM")
  setTimeout(() => runtime?.kill("SIGKILL"), GRACE_MS)
  await gone
  const keepers = join(state, "keepers")
  if (existsSync(keepers) && readdirSync(keepers).length > 0) {
    // Agents outlive a runtime that was killed. One on stdio with no input adopts them, and ends them with itself.
    const args = ["--listen", "stdio://", "--journal", state]
    spawnSync(binary, args, { stdio: "ignore", timeout: GRACE_MS, killSignal: "SIGKILL", windowsHide: true })
  }
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 })
  process.exit()
}

// Nobody reads the reports once the test's process has died.
process.stdout.on("error", () => {})
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, cleanUp)
mkdirSync(directory, { mode: 0o700 })
mkdirSync(join(directory, "work"))
readLines(process.stdin, (line) => {
  const [order, url = ""] = line.split(" ")
  if (order === "start" && !isEnding) start(url)
  if (order === "kill") runtime?.kill("SIGKILL")
})
process.stdin.on("close", cleanUp)
