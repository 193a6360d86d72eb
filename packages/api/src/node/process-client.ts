// A runtime that lives and ends with this process, reached over its stdio.

import { type ChildProcess, spawn } from "node:child_process"
import { FrameRuntimeClient } from "../runtime/frame-client.js"
import { Listeners } from "../runtime/listeners.js"
import type { RuntimeLaunch, RuntimeProcessExit, Unsubscribe } from "../runtime/types.js"
import { installedBinary } from "./binary.js"
import { readLines } from "./lines.js"

const STDERR_LINES_KEPT = 10

/** A way to launch an agent. */
export interface Engine {
  command: string
  args?: readonly string[]
  env?: Record<string, string>
  /** 1 holds the agent to ACP v1. */
  acpVersion?: number
}

/** How to run the runtime. */
export interface ProcessRuntimeClientOptions {
  /** By default the one in `@alwith/runtime`, or else `alwith-runtime` on PATH. */
  binary?: string
  /** Exactly the engines on offer. By default those in `ALWITH_RUNTIME_ENGINES`, or else `demo` and the installed agents. */
  engines?: Record<string, Engine>
  /** The state directory. By default a temporary one, so that nothing outlives the runtime. */
  journalRoot?: string
  /**
   * Variables to add to this process's own; `undefined` removes one. Agents inherit them.
   * Of this process's `ALWITH_RUNTIME_*` variables, only `ALWITH_RUNTIME_ENGINES` is passed on.
   */
  env?: Record<string, string | undefined>
  /** Further flags, such as limits. */
  args?: readonly string[]
  /** Where the runtime's log goes: this process's stderr (the default), nowhere, or line by line to a function. */
  stderr?: "inherit" | "ignore" | ((line: string) => void)
}

/** Spawns `alwith-runtime --listen stdio://` and talks to it. */
export class ProcessRuntimeClient<Launch = RuntimeLaunch> extends FrameRuntimeClient<Launch> {
  readonly #child: ChildProcess
  readonly #exitListeners = new Listeners<[RuntimeProcessExit]>()
  readonly #exited: Promise<void>

  constructor(options: ProcessRuntimeClientOptions = {}) {
    super()
    const { binary = installedBinary(), engines, journalRoot, args = [], stderr = "inherit" } = options
    const env = { ...inheritedVariables(), ...options.env }
    if (engines) env.ALWITH_RUNTIME_ENGINES = JSON.stringify(engines)
    if (journalRoot) env.ALWITH_RUNTIME_JOURNAL = journalRoot
    const child = spawn(binary, ["--listen", "stdio://", ...args], { env, windowsHide: true })
    this.#child = child

    const lastWords: string[] = []
    readLines(child.stdout, (line) => this.receiveLine(line))
    readLines(child.stderr, (line) => {
      if (lastWords.push(line) > STDERR_LINES_KEPT) lastWords.shift()
      if (typeof stderr === "function") stderr(line)
      else if (stderr === "inherit") process.stderr.write(`${line}\n`)
    })
    // A broken pipe means that the runtime is ending, and its exit says why.
    child.stdin.on("error", () => {})
    child.on("error", ({ message }) => {
      this.disconnected(`cannot run ${binary} (${message}); install @alwith/runtime, or set the option "binary"`)
    })
    // A keeper or a module may hold the pipes open after the runtime was killed.
    child.on("exit", () => setTimeout(() => [child.stdout.destroy(), child.stderr.destroy()], 500).unref())
    this.#exited = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        this.disconnected([`the runtime exited with ${signal ?? `code ${code}`}`, ...lastWords].join("\n"))
        this.#exitListeners.emit({ code, signal })
        resolve()
      })
    })
  }

  /** The runtime's process id, unless it could not be started. */
  get pid(): number | undefined {
    return this.#child.pid
  }

  /** Hears of the end of the runtime's process. */
  onProcessExit(handler: (exit: RuntimeProcessExit) => void): Unsubscribe {
    return this.#exitListeners.add(handler)
  }

  /** Ends the runtime and its agents in order, and kills it if that takes longer than `graceMs`. */
  async close(graceMs = 10_000): Promise<void> {
    this.request("shutdown").catch(() => {})
    const timer = setTimeout(() => this.kill(), graceMs)
    await this.#exited
    clearTimeout(timer)
  }

  /** Kills the runtime at once. Its agents end when their keepers notice. */
  kill(): void {
    this.#child.kill("SIGKILL")
  }

  protected sendLine(line: string): void {
    this.#child.stdin?.write(`${line}\n`)
  }
}

/** An exported state directory, token or parent is another runtime's. Only the engine table suits any runtime. */
function inheritedVariables(): Record<string, string | undefined> {
  const ofAnotherRuntime = /^ALWITH_RUNTIME_(?!ENGINES$)/i
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !ofAnotherRuntime.test(name)))
}
