// A stranger's project: a folder outside the checkout, which sees nothing of it but what gets installed.

import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, dirname, join, resolve } from "node:path"
import { execa } from "execa"
import { afterAll } from "vitest"
import { ROOT } from "../harness/engines.ts"

export const VERSION: string = JSON.parse(readFileSync(join(ROOT, "packages/api/package.json"), "utf8")).version

/** Long enough to compile the runtime from nothing on a busy machine. */
export const BUILD_MS = 1_800_000

/** What the programs in app/ print after a turn of the demo agent, which has echoed the prompt and listed the folder. */
export const TURN = /^end_turn: .*demo agent.*你好.*browser-types\.ts/s

/** What app/scripted.mjs prints. */
export const SCRIPTED = "你好 0, 你好 1, cleared away"

const PATH = (process.env.PATH ?? "").split(delimiter).filter((directory) => !directory.startsWith(ROOT))

const TOOL_ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ALWITH_|npm_|PATH$|Path$)/.test(name))),
  DO_NOT_TRACK: "1",
  // Compiled dependencies are shared with the workspace's debug build, whose executables must not be replaced.
  CARGO_BUILD_BUILD_DIR: resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target"),
  CARGO_TARGET_DIR: join(ROOT, "target/packages"),
  CARGO_PROFILE_DEV_DEBUG: "false",
}

export function tarball(name: "api" | "runtime"): string {
  const path = join(ROOT, `dist/alwith-${name}-${VERSION}.tgz`)
  if (!existsSync(path)) throw new Error(`${path} is missing; run "cargo xtask dist" first`)
  return path
}

/** Holds the programs in app/, and is removed after the suite that made it. */
export class Project {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "alwith 项目 ")))
  /** Directories to search before the usual ones. */
  readonly first: string[] = []

  constructor() {
    cpSync(join(ROOT, "e2e/packages/app"), this.dir, { recursive: true })
    this.write("package.json", JSON.stringify({ private: true, type: "module" }))
    mkdirSync(this.path(".home"))
    afterAll(() => rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 }), BUILD_MS)
  }

  path(...parts: string[]): string {
    return join(this.dir, ...parts)
  }

  read(file: string): string {
    return readFileSync(this.path(file), "utf8")
  }

  write(file: string, content: string): void {
    mkdirSync(dirname(this.path(file)), { recursive: true })
    writeFileSync(this.path(file), content)
  }

  /** Runs a package manager or a compiler, which keeps the user's registries and caches. Gives its stdout. */
  async tool(command: string, ...args: string[]): Promise<string> {
    const env = { ...TOOL_ENV, PATH: [...this.first, this.path("node_modules/.bin"), ...PATH].join(delimiter) }
    return (await execa(command, args, { cwd: this.dir, env, extendEnv: false, stdin: "ignore" })).stdout
  }

  install(...packages: string[]): Promise<string> {
    return this.tool("npm", "install", "--no-audit", "--no-fund", ...packages)
  }

  /** Starts a program with an empty home, and a PATH on which no other runtime or agent can be found. */
  run(command: string, ...args: string[]) {
    const home = this.path(".home")
    const path = [...this.first, dirname(process.execPath)].join(delimiter)
    const env = { HOME: home, USERPROFILE: home, PATH: path, DO_NOT_TRACK: "1" }
    return execa(command, args, { cwd: this.dir, env, extendEnv: false, stdin: "ignore" })
  }

  /** Gives `use` the address of a WebSocket runtime, started by the installed command and then stopped through it. */
  async serving(flags: string[], use: (url: string, token: string, pid: number) => Promise<void>): Promise<void> {
    const token = "token-of-the-tests"
    const listen = ["--listen", "ws://127.0.0.1:0", "--journal", this.path(".state"), "--token", token]
    const runtime = this.run(this.path("node_modules/.bin/alwith-runtime"), ...listen, ...flags)
    try {
      const ready = await new Promise<Buffer>((printed, failed) => {
        runtime.stdout.once("data", printed)
        runtime.catch(failed)
      })
      await use(JSON.parse(String(ready)).url, token, runtime.pid as number)
    } finally {
      runtime.kill()
      // Windows has no signal that asks a process to end.
      await (process.platform === "win32" ? runtime.catch(() => {}) : runtime)
    }
  }
}
