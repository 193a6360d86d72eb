// Cargo projects that depend on the crate inside the npm package.

import { copyFileSync } from "node:fs"
import { join } from "node:path"
import { beforeAll, beforeEach, describe, expect, test } from "vitest"
import { ROOT } from "../harness/engines.ts"
import { BUILD_MS, Project, TURN, tarball } from "./project.ts"

const project = new Project()
const CRATE = "node_modules/@alwith/api/rust"
const EXE = process.platform === "win32" ? ".exe" : ""
const RUNTIME = project.path(
  `node_modules/@alwith/runtime/bin/${process.platform}-${process.arch}/alwith-runtime${EXE}`,
)

/** Cargo then picks the versions that the other builds have compiled. */
const seedLock = (directory: string) => copyFileSync(join(ROOT, "Cargo.lock"), project.path(directory, "Cargo.lock"))

const cargo = (command: string, directory: string, ...args: string[]) =>
  project.tool("cargo", command, "--manifest-path", `${directory}/Cargo.toml`, ...args)

/** Builds one of the programs in app/ as the package in `app`, and gives what it prints. */
async function run(program: string, dependencies: string): Promise<string> {
  project.write(
    "app/Cargo.toml",
    `package = { name = "app", edition = "2021" }
    bin = [{ name = "${program}", path = "../${program}.rs" }]
    [dependencies]
    serde_json = "1"
    ${dependencies}`,
  )
  const messages = (await cargo("build", "app", "--message-format", "json-render-diagnostics")).split("\n")
  const executable = messages.map((line) => JSON.parse(line).executable).find(Boolean)
  return (await project.run(executable, RUNTIME)).stdout
}

beforeAll(() => project.install(tarball("api"), tarball("runtime")).then(() => {}), BUILD_MS)

function variants() {
  test('runs a turn with features = ["client"]', async () => {
    const tokio = 'tokio = { version = "1", features = ["macros", "process", "rt"] }'
    expect(await run("client", `alwith-api = { path = "../${CRATE}", features = ["client"] }\n${tokio}`)).toMatch(TURN)
  })

  test("has the protocol types, and no tokio, with default-features = false", async () => {
    expect(await run("types", `alwith-api = { path = "../${CRATE}", default-features = false }`)).toBe("ready on stdio")
    const tree = await cargo("tree", "app")
    expect(tree).toContain("alwith-api")
    expect(tree).not.toContain("tokio")
  })
}

describe("a package on its own", { timeout: BUILD_MS }, () => {
  beforeEach(() => {
    project.write("app/Cargo.lock", "")
    seedLock("app")
  })
  variants()
})

describe("a member of the application's workspace", { timeout: BUILD_MS }, () => {
  beforeEach(() => {
    project.write("Cargo.toml", '[workspace]\nresolver = "2"\nmembers = ["app"]\n')
    seedLock(".")
  })
  variants()

  test("the crate is a member too, and does not break a build of all the workspace's targets", async () => {
    project.write(
      "app/Cargo.toml",
      `package = { name = "app", edition = "2021" }\nlib.path = "empty.rs"\ndependencies.alwith-api.path = "../${CRATE}"`,
    )
    project.write("app/empty.rs", "")
    const built = await cargo(
      "build",
      ".",
      "--workspace",
      "--all-targets",
      "--message-format",
      "json-render-diagnostics",
    )
    expect(built).toMatch(/"name":"alwith_api".*"test":true},"features"/)
  })
})
