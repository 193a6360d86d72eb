// A machine that serves spaces: the mock model, an engine table with real agents, a browser, and any number of servers.

import { type ChildProcess, execFileSync, spawn } from "node:child_process"
import { chmodSync, existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { networkInterfaces, tmpdir } from "node:os"
import { delimiter, dirname, join, resolve } from "node:path"
import { type TokenSource, WebSocketRuntimeClient } from "@alwith/api"
import { chromium } from "playwright-core"
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { CHROMIUM, Profiles } from "../app/browser.ts"
import { AGENTS_DIR, realEngines } from "../harness/engines.ts"
import { firstLine, ROOT, stopProcess } from "../harness/index.ts"

export const SERVER = resolve(ROOT, process.env.ALWITH_TEST_SERVER ?? "target/debug/alwith-server")
export const COMMANDS = join(ROOT, "e2e/server/commands")
export const HOME = "/home/user"
export const SECRET = "a secret of the tests, of 32 bytes or more"

/** As in isolated.sh. */
const MODEL_ADDRESS = "10.99.0.1"
const PROGRAMS = ["bwrap", "slirp4netns", "ip", "nats-server"]
const PATH = `${dirname(process.execPath)}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`

export class Host extends Profiles {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "alwith-e2e-")))
  /** The flags of every server. */
  flags: string[] = []
  /** The whole environment of the programs that it runs. */
  readonly env: Record<string, string> = { PATH, ALWITH_SERVER: SERVER, FOR_THE_SERVER: "1" }
  readonly #children: ChildProcess[] = []
  readonly #serverDirectories = new Set<string>()

  async start() {
    // Under root, spaces run as nobody.
    chmodSync(this.dir, 0o755)
    const { line: modelUrl } = await this.spawn(process.execPath, [join(AGENTS_DIR, "mock-model.mjs"), MODEL_ADDRESS])
    const settings = join(this.dir, "settings")
    const real = realEngines(modelUrl, settings)
    // An agent finds its settings in its space's home, where it also keeps its sessions.
    const inSpace = (name: string) => {
      const { command = "", args = [], env } = real[name] ?? {}
      const script = 'cp -rn "$0/." "$HOME"; exec "$@"'
      const launch = ["-c", script, settings, command, ...args]
      return { command: "/bin/sh", args: launch, env: { ...env, HOME, FOR_THE_ENGINE: "1" } }
    }
    const engines = join(this.dir, "engines.json")
    const demo = { command: "alwith-runtime", args: ["demo-agent"] }
    writeFileSync(engines, JSON.stringify({ demo, claude: inSpace("claude"), codex: inSpace("codex") }))
    const mounts = [AGENTS_DIR, COMMANDS, settings, dirname(process.execPath)].flatMap((path) => ["--mount", path])
    this.flags = ["--engines", engines, "--allow-net", `${MODEL_ADDRESS}/32`, ...mounts]
    this.browser = await chromium.launch({ executablePath: CHROMIUM })
  }

  /** Starts a program that ends with the host. */
  launch(program: string, args: string[]) {
    const child = spawn(program, args, { env: this.env, stdio: ["ignore", "pipe", "inherit"] })
    this.#children.push(child)
    return child
  }

  /** As `launch`, and waits for the program's first line. */
  async spawn(program: string, args: string[]) {
    const child = this.launch(program, args)
    return { child, line: await firstLine(child) }
  }

  run(program: string, ...args: string[]) {
    return execFileSync(program, args, { env: this.env, encoding: "utf8" }).trim()
  }

  /** A directory for a server, whose spaces end with the host. */
  serverDirectory(name: string) {
    const directory = join(this.dir, name)
    this.#serverDirectories.add(directory)
    return directory
  }

  async dispose() {
    await this.browser?.close()
    for (const child of this.#children.toReversed()) await stopProcess(child)
    for (const directory of this.#serverDirectories) {
      if (existsSync(directory)) this.run(SERVER, "spaces", "stop", "--dir", directory, "--all")
    }
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 })
  }
}

/** A client, which is closed with the test. */
export function connect(url: string, token: TokenSource) {
  const port = new WebSocketRuntimeClient(url, token)
  onTestFinished(() => port.close())
  return port
}

function obstacle() {
  const isInstalled = (program: string) => PATH.split(delimiter).some((folder) => existsSync(join(folder, program)))
  const missing = CHROMIUM ? PROGRAMS.find((program) => !isInstalled(program)) : "chromium"
  if (missing) return `${missing} is not installed`
  const { lo = [], ...others } = networkInterfaces()
  const isIsolated = Object.keys(others).length === 0 && lo.some(({ address }) => address === MODEL_ADDRESS)
  return isIsolated ? null : "it runs only under server/isolated.sh"
}

/** A suite with a host. Where there can be none it is skipped, and in CI it fails. */
export function describeHost(name: string, define: (host: Host) => void) {
  if (obstacle()) {
    const why = `${name}: ${obstacle()}`
    console.warn(`SKIPPED ${why}`)
    return test.runIf(process.env.CI === "true")(why, () => expect.unreachable(why))
  }
  describe(name, () => {
    const host = new Host()
    beforeAll(() => host.start())
    afterEach(async () => {
      for (const context of host.browser.contexts()) await context.close()
      expect(host.faults.splice(0)).toEqual([])
    })
    afterAll(() => host.dispose())
    define(host)
  })
}
