// What the tarballs hold, and what linters and the compiler make of it.

import { existsSync, readdirSync, renameSync } from "node:fs"
import { beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { ROOT } from "../harness/engines.ts"
import { BUILD_MS, Project, tarball, VERSION } from "./project.ts"

const project = new Project()
const other = new Project()
const [API, RUNTIME] = ["node_modules/@alwith/api", "node_modules/@alwith/runtime"]
const filesOf = (directory: string) => readdirSync(project.path(directory), { recursive: true, encoding: "utf8" })

beforeAll(async () => {
  const tools = ["publint@0.3", "@arethetypeswrong/cli@0.18", "typescript-5@npm:typescript@5", "typescript@7"]
  await project.install(tarball("api"), tarball("runtime"), "@tauri-apps/api@2", "@types/node@20", ...tools)
}, BUILD_MS)

describe.each(["api", "runtime"] as const)("@alwith/%s", (name) => {
  const installed = `node_modules/@alwith/${name}`

  test("publint has nothing to say", async () => {
    expect(await project.tool("publint", "run", "--strict", tarball(name))).toContain("All good!")
  })

  test("has the licence and the one version, and runs no script when installed", () => {
    expect(project.read(`${installed}/LICENSE`)).toContain("Apache License")
    const { version, scripts = {} } = JSON.parse(project.read(`${installed}/package.json`))
    expect(version).toBe(VERSION)
    expect(Object.keys(scripts).filter((script) => /install|prepare/.test(script))).toEqual([])
  })
})

test("attw finds no problem for an ES module's users", async () => {
  expect(await project.tool("attw", tarball("api"), "--profile", "esm-only", "--no-color")).toContain("🟢 (ESM)")
})

describe.each(["typescript-5", "typescript"])("strict %s, checking the libraries too", (compiler) => {
  const tsc = (...args: string[]) => {
    const strict = ["--strict", "--exactOptionalPropertyTypes", "--noEmit", "--target", "es2022"]
    return project.tool("node", `node_modules/${compiler}/bin/tsc`, ...strict, ...args)
  }

  test("accepts a page under bundler resolution, without Node's types", async () => {
    const resolution = ["--module", "esnext", "--moduleResolution", "bundler"]
    const files = ["browser-types.ts", "published-types.ts", "released-types.ts"]
    expect(await tsc(...resolution, "--typeRoots", "none", ...files)).toBe("")
  })

  test("accepts every entry under nodenext resolution", async () => {
    expect(await tsc("--module", "nodenext", "--types", "node", "browser-types.ts", "node-types.ts")).toBe("")
  })
})

test("the entry for the AI SDK loads without it, and has its types once it is there", async () => {
  await other.install(tarball("api"), "typescript@7")
  expect(existsSync(other.path("node_modules/ai"))).toBe(false)
  await other.run("node", "--input-type=module", "--eval", 'import "@alwith/api/ai-sdk"')
  await other.install("ai@7")
  // The AI SDK's own declarations need packages that it does not install.
  const flags = ["--strict", "--skipLibCheck", "--noEmit", "--module", "nodenext"]
  expect(await other.tool("tsc", ...flags, "ai-sdk-types.ts")).toBe("")
})

test("every module has declarations, and a source map that holds its source and no path of the build", () => {
  const files = filesOf(`${API}/dist`)
  const modules = files.filter((file) => file.endsWith(".js"))
  expect(modules).toContain("index.js")
  for (const module of modules) {
    expect(files).toContain(module.replace(/js$/, "d.ts"))
    const map = project.read(`${API}/dist/${module}.map`)
    expect(JSON.parse(map).sourcesContent).toEqual([expect.any(String)])
    expect(map).not.toContain(ROOT)
  }
})

test("the notices name the dependencies, with the licence texts of those that are linked in", () => {
  expect(project.read(`${API}/THIRD-PARTY-NOTICES.txt`)).toMatch(/^ws \S+ \(MIT\)$/m)
  const notices = project.read(`${RUNTIME}/THIRD-PARTY-NOTICES.txt`)
  expect(notices).toMatch(/^tokio v\S+ \(MIT\)$/m)
  expect(notices).toContain("Copyright (c) Tokio Contributors")
  expect(notices).toContain("SQLite")
})

test.runIf(process.platform === "linux")(
  "the server's archive has an executable that runs, and its notices",
  async () => {
    const archive = readdirSync(`${ROOT}/dist`).find((file) => file.startsWith(`alwith-server-${VERSION}-linux-`))
    await project.tool("tar", "-xzf", `${ROOT}/dist/${archive}`, "--strip-components=1")
    expect((await project.run(project.path("alwith-server"), "--version")).stdout).toBe(`alwith-server ${VERSION}`)
    expect(project.read("THIRD-PARTY-NOTICES.txt")).toMatch(/^async-nats v\S+ \(Apache-2.0\)$/m)
  },
)

describe("the command", () => {
  const run = (...args: string[]) => project.run(project.path("node_modules/.bin/alwith-runtime"), ...args)

  test("passes on the executable's exit code", async () => {
    await expect(run("--no-such-flag")).rejects.toMatchObject({ exitCode: 2 })
  })

  test("says so when the package was built for another platform", async () => {
    const platform = `${process.platform}-${process.arch}`
    const [here, elsewhere] = [project.path(RUNTIME, "bin", platform), project.path(RUNTIME, "bin/sunos-x64")]
    renameSync(here, elsewhere)
    onTestFinished(() => renameSync(elsewhere, here))
    const stderr = expect.stringContaining(`built for sunos-x64, not ${platform}`)
    await expect(run("--version")).rejects.toMatchObject({ exitCode: 1, stderr })
  })
})
