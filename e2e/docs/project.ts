// A scratch project in which samples are compiled and run as an application's code would be.

import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { build } from "vite"
import { BINARY, type Rig, ROOT } from "../harness/index.ts"
import { read, type Sample } from "./fences.ts"

/** What a sample may use without declaring it. runner.mjs gives the values. */
const FREE_NAMES = `
declare const url: string, token: string, cwd: string, binary: string, sessionId: string
declare const port: import("@alwith/api").WebSocketRuntimeClient
declare const launch: import("@alwith/api").RuntimeLaunch
declare function draw(...anything: unknown[]): void
`

/** What the sample of a webhook's receiver reads. */
const RECEIVER = { PORT: "0", ALWITH_RUNTIME_WEBHOOK_SECRET: `whsec_${"A".repeat(32)}` }

const EMPTY_PAGE = '<!doctype html><body><script type="module" src="./main.ts"></script></body>'

const COMPILER_OPTIONS = {
  strict: true,
  noUncheckedIndexedAccess: true,
  verbatimModuleSyntax: true,
  skipLibCheck: true,
  target: "es2022",
  module: "nodenext",
  lib: ["es2023", "dom", "dom.iterable"],
  types: ["node"],
  jsx: "react-jsx",
}

function node(args: string[], options: { cwd: string; env?: NodeJS.ProcessEnv }) {
  return new Promise<{ failure: string | null; stdout: string }>((resolve) => {
    execFile(process.execPath, args, { ...options, timeout: 120_000 }, (error, stdout, stderr) =>
      resolve({ failure: error && `ended with ${error.signal ?? error.code}\n${stderr}`, stdout }),
    )
  })
}

export class Project {
  readonly dir = mkdtempSync(join(tmpdir(), "alwith-docs-"))
  /** For the runtime's `--ui`. */
  readonly site = join(this.dir, "site")

  constructor() {
    mkdirSync(this.site)
    mkdirSync(join(this.dir, "bin"))
    symlinkSync(BINARY, join(this.dir, "bin/alwith-runtime"))
    symlinkSync(join(ROOT, "node_modules"), join(this.dir, "node_modules"))
    this.#write("package.json", JSON.stringify({ type: "module" }))
    this.#write("tsconfig.json", JSON.stringify({ compilerOptions: COMPILER_OPTIONS, include: ["*.ts", "*.tsx"] }))
    this.#write("free-names.d.ts", FREE_NAMES)
  }

  /** Compiles the samples, and gives the compiler's errors, each of which begins with its sample's `stem`. */
  async compile(samples: Sample[]): Promise<string[]> {
    for (const { stem, language, code } of samples) this.#write(`${stem}.${language}`, code)
    const tsc = join(ROOT, "node_modules/typescript/bin/tsc")
    const { failure, stdout } = await node([tsc, "--pretty", "false"], { cwd: this.dir })
    if (failure && !stdout) throw new Error(`tsc ${failure}`)
    return stdout.split(/\n(?! )/).filter(Boolean)
  }

  /** Runs a compiled sample in a process of its own. */
  run(sample: Sample, rig: Rig) {
    const cwd = rig.folder()
    const PATH = `${join(this.dir, "bin")}:${rig.env.PATH}`
    // So that `connect()` finds the rig's runtime where a daemon keeps its state by default.
    const XDG_DATA_HOME = rig.folder()
    symlinkSync(rig.state, join(XDG_DATA_HOME, "alwith-runtime"))
    // And where a guide has it keep its state, with `--journal state`.
    if (sample.code.includes("state/endpoint.json")) symlinkSync(rig.state, join(cwd, "state"))
    const env = { ...rig.env, ...RECEIVER, PATH, XDG_DATA_HOME, ALWITH_RUNTIME_ENGINES: JSON.stringify(rig.engines) }
    return this.runWith(sample, { url: rig.url, token: rig.token, cwd, binary: BINARY }, { cwd, env })
  }

  /** As `run`, with the values of the free names. */
  runWith({ stem }: Sample, given: Record<string, string>, options: { cwd: string; env?: NodeJS.ProcessEnv }) {
    const runner = fileURLToPath(new URL("runner.mjs", import.meta.url))
    return node([runner, join(this.dir, `${stem}.js`), JSON.stringify(given)], options)
  }

  /** Bundles a compiled sample as the `main.ts` of the HTML on its page, if there is any, and gives its path. */
  async publish({ stem, page }: Sample): Promise<string> {
    const [, html = EMPTY_PAGE] = /```html\n([^`]*"\.\/main\.ts"[^`]*)```/.exec(read(page)) ?? []
    this.#write(`${stem}.html`, html.replace("./main.ts", `./${stem}.js`))
    const input = join(this.dir, `${stem}.html`)
    await build({
      root: this.dir,
      configFile: false,
      logLevel: "warn",
      build: { outDir: this.site, emptyOutDir: false, rolldownOptions: { input } },
    })
    return `/${stem}.html`
  }

  /** Makes a module of a compiled sample and the manifest on its page, and gives the directory for `--modules-dir`. */
  install({ stem, page }: Sample): string {
    const home = join(this.dir, stem, "module")
    const [, manifest = ""] = /```json\n([^`]*"entry"[^`]*)```/.exec(read(page)) ?? []
    const code = readFileSync(join(this.dir, `${stem}.js`), "utf8")
    mkdirSync(home, { recursive: true })
    writeFileSync(join(home, "alwith-module.json"), manifest)
    writeFileSync(join(home, "main.mjs"), `#!/usr/bin/env node\n${code}`, { mode: 0o755 })
    return join(this.dir, stem)
  }

  remove(): void {
    rmSync(this.dir, { recursive: true, force: true })
  }

  #write(name: string, text: string): void {
    writeFileSync(join(this.dir, name), text)
  }
}
