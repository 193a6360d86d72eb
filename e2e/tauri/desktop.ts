// The real desktop application, installed beside its runtime in a scratch directory, on a display of its own.

import { type ChildProcess, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readlinkSync, realpathSync, rmSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { BINARY, descendantsOf, isAlive, ROOT, stopProcess, until } from "../harness/index.ts"
import { firstLine } from "../harness/processes.ts"
import { Driver } from "./webdriver.ts"

const APP = resolve(ROOT, process.env.ALWITH_TEST_DESKTOP ?? "target/tauri/debug/workbuddy")
const ENGINES = {
  demo: { command: BINARY, args: ["demo-agent"] },
  stage: { command: process.execPath, args: [join(ROOT, "e2e/app/stage-agent.mjs")] },
}

/** What this machine lacks to run the application. */
export const missing = [
  ...(existsSync(APP) ? [] : [`${APP} (built against libwebkit2gtk-4.1-dev)`]),
  ...["Xvfb", "WebKitWebDriver"].filter((program) => spawnSync(program, ["-help"]).error),
]

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}

function programOf(pid: number): string | null {
  try {
    return readlinkSync(`/proc/${pid}/exe`)
  } catch {
    return null
  }
}

export class Desktop {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "alwith-tauri-")))
  readonly app = join(this.home, "root/usr/lib/alwith-workbuddy/workbuddy")
  readonly runtime = join(dirname(this.app), "alwith-runtime")
  #display: ChildProcess | undefined
  #driver: ChildProcess | undefined

  /** Copies the two executables to where their package would put them, and starts the application. */
  launch(): Promise<Driver> {
    mkdirSync(dirname(this.app), { recursive: true })
    copyFileSync(APP, this.app)
    copyFileSync(BINARY, this.runtime)
    return this.start(this.app, { ALWITH_RUNTIME_ENGINES: JSON.stringify(ENGINES) })
  }

  async start(command: string, variables: Record<string, string>): Promise<Driver> {
    const screen = ["-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp"]
    this.#display = spawn("Xvfb", screen, { stdio: ["ignore", "pipe", "inherit"] })
    const env = {
      HOME: this.home,
      PATH: "/usr/local/bin:/usr/bin:/bin",
      DISPLAY: `:${await firstLine(this.#display)}`,
      TAURI_WEBVIEW_AUTOMATION: "true",
      // Xvfb has neither a GPU nor a session bus.
      WEBKIT_DISABLE_COMPOSITING_MODE: "1",
      DBUS_SESSION_BUS_ADDRESS: "disabled:",
      NO_AT_BRIDGE: "1",
      ...variables,
    }
    const port = await freePort()
    this.#driver = spawn("WebKitWebDriver", [`--port=${port}`], { env, cwd: this.home, stdio: "inherit" })
    return Driver.start(`http://127.0.0.1:${port}`, command)
  }

  /** The topmost of the application's processes that run `program`. */
  pidOf(program: string): number {
    const pid = this.#processes().find((each) => programOf(each) === program)
    if (!pid) throw new Error(`${program} is not running`)
    return pid
  }

  /** WebKit's processes that run the pages. */
  pageProcesses(): number[] {
    return this.#processes().filter((pid) => programOf(pid)?.endsWith("/WebKitWebProcess"))
  }

  async dispose(): Promise<void> {
    const all = this.#processes()
    for (const pid of all) if (programOf(pid) === this.app) process.kill(pid, "SIGKILL")
    for (const child of [this.#driver, this.#display]) if (child) await stopProcess(child)
    await until(() => !all.some(isAlive))
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 })
  }

  #processes(): number[] {
    return this.#driver?.pid ? descendantsOf(this.#driver.pid) : []
  }
}
