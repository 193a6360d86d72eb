// The test's end of supervisor-main.ts: starts and kills a runtime through it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { realpathSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { readLines } from "../node/lines.js"
import { programPath } from "./programs.js"
import type { Report } from "./supervisor-main.js"

const LOG_LINES_KEPT = 10

type Change = Exclude<Report, { type: "log" }>

/** Its methods must be called one after another. */
export class Supervisor {
  /** The supervisor makes it, so that it never exists without somebody to remove it. */
  readonly directory = join(realpathSync(tmpdir()), `alwith-test-${randomBytes(6).toString("hex")}`)
  /** The runtime's process id while it runs. */
  pid: number | undefined
  readonly #child: ChildProcessWithoutNullStreams
  readonly #exited: Promise<void>
  #lastWords: string[] = []
  #hasExited = false
  #changed: (change: Change) => void = () => {}

  constructor(command: string[], env: Record<string, string | undefined>, log: (line: string) => void) {
    // Detached, it is spared a Ctrl-C or a kill of the test's process group.
    const options = { env, detached: true, windowsHide: true }
    this.#child = spawn(process.execPath, [programPath("supervisor"), this.directory, ...command], options)
    const hear = (report: Report) => {
      if (report.type === "log") {
        if (this.#lastWords.push(report.line) > LOG_LINES_KEPT) this.#lastWords.shift()
        log(report.line)
      } else {
        this.pid = report.type === "ready" ? report.pid : undefined
        this.#changed(report)
      }
    }
    readLines(this.#child.stdout, (line) => hear(JSON.parse(line)))
    readLines(this.#child.stderr, (line) => hear({ type: "log", line }))
    this.#child.on("error", ({ message }) => hear({ type: "log", line: message }))
    // A broken pipe means that it has ended, and `close` follows.
    this.#child.stdin.on("error", () => {})
    this.#exited = new Promise((resolve) => {
      this.#child.on("close", (code, signal) => {
        this.#hasExited = true
        hear({ type: "gone", why: `its supervisor exited with ${signal ?? `code ${code}`}` })
        resolve()
      })
    })
  }

  /** Starts the runtime on `url`, and gives that with its port filled in. */
  async start(url: string): Promise<string> {
    this.#lastWords = []
    const change = await this.#order(`start ${url}`)
    if (change.type === "ready") return change.url
    throw new Error([`cannot start the test runtime: ${change.why}`, ...this.#lastWords].join("\n"))
  }

  async kill(): Promise<void> {
    if (this.pid !== undefined) await this.#order("kill")
  }

  /** Resolves once the runtime, its agents and the directory are gone. */
  close(): Promise<void> {
    this.#child.stdin.end()
    return this.#exited
  }

  #order(line: string): Promise<Change> {
    if (this.#hasExited) return Promise.resolve({ type: "gone", why: "it has been closed" })
    return new Promise((resolve) => {
      this.#changed = resolve
      this.#child.stdin.write(`${line}\n`)
    })
  }
}
