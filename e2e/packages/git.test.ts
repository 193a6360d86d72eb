// Installing from a git URL, with nothing built beforehand.

import { cpSync, existsSync, mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { execa } from "execa"
import { beforeAll, expect, test } from "vitest"
import { ROOT } from "../harness/engines.ts"
import { BUILD_MS, Project, SCRIPTED, TURN, VERSION } from "./project.ts"

const project = new Project()
const REPOSITORY = join(ROOT, "target/packages/repository")

/** Commits the working tree to a repository of its own. The same files give the same commit, which Cargo has cached. */
async function snapshot(): Promise<void> {
  rmSync(REPOSITORY, { recursive: true, force: true })
  mkdirSync(REPOSITORY, { recursive: true })
  const listed = await execa({ cwd: ROOT })`git ls-files -z --cached --others --exclude-standard`
  for (const file of listed.stdout.split("\0").filter((file) => file && existsSync(join(ROOT, file)))) {
    cpSync(join(ROOT, file), join(REPOSITORY, file), { recursive: true })
  }
  const date = "2000-01-01T00:00:00Z"
  const git = execa({ cwd: REPOSITORY, env: { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date } })
  await git`git init`
  await git`git add --all`
  await git`git -c user.name=test -c user.email=test@example.invalid commit --no-gpg-sign --no-verify --message snapshot`
}

beforeAll(async () => {
  await snapshot()
  const url = pathToFileURL(REPOSITORY).href
  await project.install(`git+${url}`)
  const into = ["--debug", "--root", project.path(".installed")]
  await project.tool("cargo", "install", "--locked", "--git", url, "alwith-runtime", ...into)
  project.first.push(project.path(".installed/bin"))
}, BUILD_MS)

test("cargo install gives a runtime that runs a turn", async () => {
  expect((await project.run("alwith-runtime", "--version")).stdout).toBe(`alwith-runtime ${VERSION}`)
  expect((await project.run("alwith-runtime", "run", "demo", "你好", "--allow")).stdout).toMatch(
    /你好.*browser-types\.ts/s,
  )
})

test("npm install gives an SDK that runs a turn on the runtime on PATH", async () => {
  expect((await project.run("node", "spawn.mjs")).stdout).toMatch(TURN)
})

test("the SDK from git runs a scripted agent on a test runtime", async () => {
  expect((await project.run("node", "scripted.mjs")).stdout).toBe(SCRIPTED)
})

test("the SDK from git has every entry's types, and the crate", async () => {
  await project.install("typescript@7", "@types/node@20", "@tauri-apps/api@2")
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--types", "node"]
  expect(await project.tool("tsc", ...flags, "browser-types.ts", "node-types.ts")).toBe("")
  const manifest = "node_modules/@alwith/api/rust/Cargo.toml"
  const metadata = await project.tool(
    "cargo",
    "metadata",
    "--no-deps",
    "--format-version=1",
    "--manifest-path",
    manifest,
  )
  expect(JSON.parse(metadata).packages).toMatchObject([{ name: "alwith-api", version: VERSION }])
})
