// A WebSocket runtime in a scratch directory. Neither it nor its agents inherit anything from the real environment.

import { type ChildProcess, spawn } from "node:child_process"
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { WebSocketRuntimeClient, type WebSocketRuntimeClientOptions } from "@alwith/api"
import type { Engine } from "@alwith/api/node"
import { AGENTS_DIR, BINARY, offlineEngines, realEngines } from "./engines.ts"
import { firstLine, stopProcess } from "./processes.ts"
import { Relay } from "./relay.ts"

export interface RigOptions {
  /** Whether to start the mock model and offer the real agents, besides `demo`, `v1` and `v2`. */
  real?: boolean
  /** More engines. */
  engines?: Record<string, Engine>
  /** More flags for the runtime. */
  flags?: string[]
  /** More variables for the runtime. */
  env?: Record<string, string>
}

export class Rig {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "alwith-e2e-")))
  readonly state = join(this.dir, "state")
  /** The next `launch` takes a new one. */
  token = "token-of-the-tests"
  /** The whole environment of the runtime, less its own variables. */
  readonly env = { HOME: join(this.dir, "home"), PATH: `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin` }
  engines: Record<string, Engine> = {}
  url = ""
  readonly #flags: string[]
  readonly #closers: (() => void)[] = []
  #model: ChildProcess | undefined
  #runtime: ChildProcess | undefined

  private constructor(flags: string[]) {
    this.#flags = flags
    mkdirSync(this.env.HOME)
  }

  static async start({ real = false, engines, flags = [], env }: RigOptions = {}): Promise<Rig> {
    const rig = new Rig(flags)
    Object.assign(rig.env, env)
    try {
      rig.engines = { ...offlineEngines(rig.folder()), ...(real && (await rig.#startModel())), ...engines }
      await rig.launch()
      return rig
    } catch (error) {
      await rig.dispose()
      throw error
    }
  }

  async #startModel(): Promise<Record<string, Engine>> {
    const script = join(AGENTS_DIR, "mock-model.mjs")
    this.#model = spawn(process.execPath, [script], { env: {}, stdio: ["ignore", "pipe", "inherit"] })
    return realEngines(await firstLine(this.#model), this.env.HOME)
  }

  /** A new, empty directory. */
  folder(): string {
    return mkdtempSync(join(this.dir, "work-"))
  }

  /** A client, which is closed with the rig. */
  connect(options?: WebSocketRuntimeClientOptions, url = this.url): WebSocketRuntimeClient {
    const client = new WebSocketRuntimeClient(url, this.token, options)
    this.#closers.push(() => client.close())
    return client
  }

  /** A relay in front of the runtime, which is closed with the rig. */
  async relay(): Promise<Relay> {
    const relay = await Relay.start(this.url)
    this.#closers.push(() => relay.close())
    return relay
  }

  /** Starts the runtime; after `kill`, at the same address. */
  async launch(): Promise<void> {
    const env = {
      ...this.env,
      ALWITH_RUNTIME_ENGINES: JSON.stringify(this.engines),
      ALWITH_RUNTIME_TOKEN: this.token,
      ALWITH_RUNTIME_JOURNAL: this.state,
      ALWITH_RUNTIME_PARENT_PID: String(process.pid),
    }
    const args = ["--listen", this.url || "ws://127.0.0.1:0", "--linger", "60s", ...this.#flags]
    this.#runtime = spawn(BINARY, args, { env, cwd: this.dir, stdio: ["ignore", "pipe", "inherit"] })
    this.url = JSON.parse(await firstLine(this.#runtime)).url
  }

  /** Ends the runtime: by default as a crash would, which leaves its agents running. */
  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (this.#runtime) await stopProcess(this.#runtime, signal)
  }

  /** Kills the runtime and starts its successor. */
  async restart(): Promise<void> {
    await this.kill()
    await this.launch()
  }

  async dispose(): Promise<void> {
    for (const close of this.#closers) close()
    await this.kill("SIGTERM")
    if (this.#model) await stopProcess(this.#model)
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 })
  }
}
