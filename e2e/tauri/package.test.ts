// WorkBuddy's Debian package, installed by dpkg into a scratch root.

import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { ROOT } from "../harness/index.ts"
import { Desktop, missing } from "./desktop.ts"
import { allow, begin, PERMISSION, TRANSCRIPT } from "./page.ts"

const BUILT = join(ROOT, "target/deb")
const name = existsSync(BUILT) ? readdirSync(BUILT).find((file) => file.endsWith(".deb")) : undefined
const canRun = name !== undefined && missing.length === 0
if (!canRun) console.warn("*** SKIPPED: the Debian package, which cargo xtask test tauri makes ***")

test.runIf(canRun || process.env.CI === "true")("the installed package runs a turn with its own runtime", async () => {
  const file = join(BUILT, name ?? "")
  const desktop = new Desktop()
  onTestFinished(() => desktop.dispose())
  const root = join(desktop.home, "root")
  mkdirSync(join(root, "var/lib/dpkg"), { recursive: true })
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` }
  // The scratch root has none of the libraries, which come from this machine.
  const flags = [`--root=${root}`, `--log=${desktop.home}/dpkg.log`, "--force-not-root", "--force-depends"]
  const dpkg = (...args: string[]) =>
    execFileSync("dpkg", [...flags, ...args], { env, encoding: "utf8", stdio: "pipe" })
  const read = (path: string) => readFileSync(join(root, path), "utf8")

  dpkg("--install", file)
  expect(dpkg("--status", "alwith-workbuddy")).toMatch(/^Depends: .*libc6 \(>= .*libwebkit2gtk-4\.1-0/m)
  expect(readdirSync(join(root, "usr/bin"))).toEqual(["workbuddy"])
  const entry = read("usr/share/applications/alwith-workbuddy.desktop")
  const field = (key: string) => new RegExp(`^${key}=(.*)`, "m").exec(entry)?.[1] ?? ""
  expect(read(`usr/share/icons/hicolor/scalable/apps/${field("Icon")}.svg`)).toContain("<svg")
  expect(read("usr/share/doc/alwith-workbuddy/copyright")).toContain("Apache License")
  const notices = read("usr/share/doc/alwith-workbuddy/THIRD-PARTY-NOTICES.txt")
  for (const part of ["\ntauri v", "\nrusqlite v", "\nreact v", "SIL OPEN FONT LICENSE"])
    expect(notices).toContain(part)

  // The login shell would bring back this machine's PATH, which may have a runtime.
  const tools = join(desktop.home, "tools")
  mkdirSync(tools)
  for (const tool of ["WebKitWebDriver", "git", "sh", "ls"]) {
    symlinkSync(spawnSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).stdout.trim(), join(tools, tool))
  }
  writeFileSync(join(desktop.home, "shopping.txt"), "")
  const page = await desktop.start(join(root, "usr/bin", field("Exec")), { PATH: tools, SHELL: "/bin/false" })
  await begin(page, "demo", "What is here?")
  await page.shows(PERMISSION, "Allow")
  await allow(page)
  expect(desktop.pidOf(desktop.runtime)).toBeGreaterThan(0)
  await page.reload()
  await page.shows(TRANSCRIPT, "shopping.txt")

  dpkg("--remove", "alwith-workbuddy")
  expect(existsSync(join(root, "usr"))).toBe(false)
})
