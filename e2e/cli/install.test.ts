// Installing from a registry on loopback: a real npm package with two commands, and an executable through the SDK.

import { execFileSync } from "node:child_process"
import { readdirSync } from "node:fs"
import { type RuntimeEngineProgress, reasonOf } from "@alwith/api"
import { execa } from "execa"
import { afterAll, beforeAll, expect, test } from "vitest"
import pinned from "../agents/package.json" with { type: "json" }
import { BINARY, GREETING, Registry, Rig } from "../harness/index.ts"

let registry: Registry
let rig: Rig

beforeAll(async () => {
  registry = await Registry.start()
  rig = await Rig.start({ real: true, flags: ["--allow-install", "--registry", registry.url] })
})
afterAll(async () => {
  registry?.close()
  await rig?.dispose()
})

/** What makes npm fetch as it does for the rest of the set-up, although its home is another. */
function npmSettings(): Record<string, string | undefined> {
  const setting = (name: string) =>
    execFileSync("npm", ["config", "get", name, "--no-workspaces"], { encoding: "utf8" }).trim()
  const inherited = Object.entries(process.env).filter(([name]) => /_proxy$|^NODE_EXTRA_CA_CERTS$/i.test(name))
  return {
    ...Object.fromEntries(inherited),
    ...Object.fromEntries(["userconfig", "registry", "cache"].map((name) => [`npm_config_${name}`, setting(name)])),
    npm_config_ignore_scripts: "true",
    npm_config_prefer_offline: "true",
  }
}

test("from an empty home, two commands install a real agent and run a turn", async () => {
  const version = pinned.dependencies["@google/gemini-cli"]
  // The entry's variables point the agent at the mock model.
  const npx = { package: `@google/gemini-cli@${version}`, args: ["--acp"], env: rig.engines.gemini?.env }
  registry.publish("gemini", version, { npx })
  const HOME = rig.folder()
  expect(readdirSync(HOME)).toEqual([])
  const env = { HOME, PATH: rig.env.PATH, ALWITH_RUNTIME_REGISTRY: registry.url }
  const options = { cwd: rig.folder(), extendEnv: false }

  const install = await execa(BINARY, ["engines", "install", "gemini"], {
    ...options,
    env: { ...npmSettings(), ...env },
  })
  expect(install.stdout).toContain(`Installed gemini ${version}.`)
  const run = await execa(BINARY, ["run", "gemini", "你好"], { ...options, env })
  expect(run.stdout).toBe(GREETING)
})

test("the SDK lists, installs with progress, updates and removes", async () => {
  registry.publish("small", "1")
  const port = rig.connect()
  expect(await port.engineRegistry()).toMatchObject({ agents: [{ id: "small", installed: null }], skipped: [] })

  const progress: RuntimeEngineProgress[] = []
  const { installed } = await port.engineInstall("small", (event) => progress.push(event))
  expect(installed).toMatchObject({ engine: "small", version: "1", distribution: "binary", checksum: "none" })
  expect([...new Set(progress.map(({ step }) => step))]).toEqual(["resolving", "downloading", "unpacking"])
  expect(progress.at(-2)).toMatchObject({ bytes: progress.at(-2)?.total ?? Number.NaN })
  await port.start("a", { engine: "small", cwd: rig.folder() })
  expect(await port.sessionNew("a", rig.folder())).toHaveProperty("sessionId")

  registry.publish("small", "2")
  expect(await port.engineUpdate("small")).toMatchObject({ changed: true, previous: "1" })
  expect(await port.installedEngines()).toMatchObject([{ id: "small", version: "2" }])
  expect([await port.engineRemove("small"), await port.engineRemove("small")]).toEqual([true, false])
  expect(await port.engineUpdate("small").catch(reasonOf)).toBe("unknown_engine")
})
