// Logins with the real agents. None goes as far as a vendor's server: every model address is the mock's.

import { spawnSync } from "node:child_process"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation, EngineLogin } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { GREETING, Rig, untilSnapshot } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig.dispose())

/** A new home with a changed copy of one of the rig's configuration files. */
function homeWith(directory: string, name: string, change: (text: string) => string): string {
  const home = rig.folder()
  mkdirSync(join(home, directory))
  writeFileSync(join(home, directory, name), change(readFileSync(join(rig.env.HOME, directory, name), "utf8")))
  return home
}

const hasAnswered = (chat: Conversation) =>
  untilSnapshot(chat, (snapshot) => snapshot.state === "idle" && JSON.stringify(snapshot.session).includes(GREETING))

test("Codex takes an API key, after which a waiting turn runs, and logs out", async () => {
  const HOME = homeWith(".codex", "config.toml", (text) => text.replace(/env_key = .*/, "requires_openai_auth = true"))
  const launch = { engine: "codex", cwd: rig.folder(), env: { HOME } }
  const port = rig.connect()
  const chat = await Conversation.open(port, { launch })
  await chat.send("Hello")
  expect((await untilSnapshot(chat, ({ login }) => login)).methods).toMatchObject([{ id: "api-key", kind: "key" }])

  const login = await EngineLogin.start(port, { launch, methodId: "api-key", key: "dummy-key" })
  expect((await login.ended).error).toBeNull()
  await hasAnswered(chat)
  await chat.stop()
  await EngineLogin.logOut(port, launch)
  expect(await EngineLogin.status(port, launch)).toMatchObject({ loggedIn: false, canLogOut: true })
})

test("Gemini keeps its stored login until its gateway method is given a gateway", async () => {
  const HOME = homeWith(".gemini", "settings.json", (text) => text)
  const stored = join(HOME, ".gemini", "oauth_creds.json")
  writeFileSync(stored, "{}")
  const baseUrl = rig.engines.gemini?.env?.GOOGLE_GEMINI_BASE_URL ?? ""
  const launch = { engine: "gemini", cwd: rig.folder(), env: { HOME }, envRemove: ["GEMINI_API_KEY"] }
  const chat = await Conversation.open(rig.connect(), { launch })
  await chat.send("Hello")
  const { methods } = await untilSnapshot(chat, ({ login }) => login)
  expect(methods.find(({ id }) => id === "gateway")?.kind).toBe("gateway")
  await expect(chat.login("gateway")).rejects.toThrow("needs a gateway")
  expect(readFileSync(stored, "utf8")).toBe("{}")
  await chat.login({ methodId: "gateway", gateway: { baseUrl, headers: { "x-goog-api-key": "dummy-key" } } })
  await hasAnswered(chat)
  await chat.stop()
})

test("Claude offers its login in a terminal", async () => {
  const launch = { engine: "claude", env: { HOME: rig.folder() }, envRemove: ["ANTHROPIC_API_KEY"] }
  const { loggedIn, methods } = await EngineLogin.status(rig.connect(), launch)
  expect(loggedIn).toBe(false)
  expect(new Set(methods.map(({ kind }) => kind))).toEqual(new Set(["terminal"]))
})

test("opencode's login asks its first question in the terminal, and can be left there", async ({ skip }) => {
  // Its login may ask the internet for a list of providers, so it runs where there is only loopback.
  const isolated = `exec unshare -rn sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$0" "$@"'`
  skip(spawnSync("sh", ["-c", `${isolated} true`]).status !== 0, "this machine makes no network namespace")
  const command = join(rig.folder(), "opencode")
  writeFileSync(command, `#!/bin/sh\n${isolated} '${rig.engines.opencode?.command}' "$@"\n`, { mode: 0o755 })
  rig.engines.opencode = { ...rig.engines.opencode, command }
  await rig.restart()

  let screen = ""
  const onOutput = (text: string) => (screen += text)
  const options = { launch: { engine: "opencode" }, methodId: "opencode-login", onOutput }
  const login = await EngineLogin.start(rig.connect(), options)
  await expect.poll(() => screen, { timeout: 60_000 }).toContain("Select provider")
  await login.write("\x03")
  expect((await login.ended).exitCode).not.toBeNull()
})
