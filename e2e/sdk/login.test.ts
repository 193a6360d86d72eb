// Every kind of login, through the SDK and the command line, with a scripted agent.

import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation, EngineLogin, type EngineLoginOptions, reasonOf } from "@alwith/api"
import { connect } from "@alwith/api/node"
import { afterEach, beforeEach, expect, test } from "vitest"
import { WebSocket } from "ws"
import { cli, execute } from "../cli/shell.ts"
import { BINARY, isAlive, Rig, untilSnapshot } from "../harness/index.ts"

const AGENT = join(import.meta.dirname, "login-agent.mjs")
const PATIENCE = { timeout: 30_000 }
const launch = { engine: "one" }

let rig: Rig
beforeEach(async () => {
  const engine = (...args: string[]) => ({ command: process.execPath, args: [AGENT, ...args] })
  const engines: Rig["engines"] = { one: engine(), two: engine("--v2") }
  rig = await Rig.start({ engines })
})
afterEach(() => rig.dispose())

/** Begins a terminal login, and waits for its question. */
async function atPrompt(port = rig.connect(), options: Partial<EngineLoginOptions> = {}) {
  const screen = { text: "" }
  const onOutput = (text: string) => (screen.text += text)
  const login = await EngineLogin.start(port, { launch, methodId: "terminal", onOutput, ...options })
  await expect.poll(() => screen.text, PATIENCE).toContain("shown-secret Code: ")
  const pids = (/pids (\d+) (\d+)\./.exec(screen.text) ?? []).slice(1).map(Number)
  expect(pids.filter(isAlive)).toHaveLength(2)
  return { login, screen, pids }
}

test.each(["one", "two"])(
  "a terminal login with %s takes input and a size, and ends with its status",
  async (engine) => {
    const port = rig.connect()
    const launch = { engine }
    const before = await EngineLogin.status(port, launch)
    expect(before).toMatchObject({ loggedIn: false, canLogOut: true })
    expect(before.methods.map(({ kind }) => kind)).toEqual(["key", "agent", "terminal"])

    const wrong = await atPrompt(port, { launch })
    await wrong.login.write("wrong\r")
    expect(await wrong.login.ended).toMatchObject({ exitCode: 3, error: { data: { reason: "login_failed" } } })

    const { login, screen, pids } = await atPrompt(port, { launch, size: { columns: 100, rows: 30 } })
    expect(screen.text).toContain("size 100x30")
    expect(screen.text).toContain("验".repeat(20_000))
    await login.resize({ columns: 61, rows: 17 })
    await expect.poll(() => screen.text, PATIENCE).toContain("size 61x17")
    await expect(login.resize({ columns: 0, rows: 1 })).rejects.toThrow("1 or more")
    await expect(login.write("x".repeat(1024 * 1024 + 1))).rejects.toThrow("1 MiB")
    await login.write("typed-secret\r")
    expect(await login.ended).toEqual({ error: null, exitCode: 0 })
    expect(pids.filter(isAlive)).toEqual([])

    expect((await EngineLogin.status(port, launch)).loggedIn).toBe(true)
    await EngineLogin.logOut(port, launch)
    expect((await EngineLogin.status(port, launch)).loggedIn).toBe(false)
  },
)

test("a terminal login whose arguments begin with the agent's own script runs as a whole command", async () => {
  const { login } = await atPrompt(rig.connect(), { launch: { engine: "one", args: ["--script"] } })
  await login.write("typed-secret\r")
  expect(await login.ended).toEqual({ error: null, exitCode: 0 })
})

test.each(["cancel", "client", "SIGTERM", "SIGKILL"] as const)("no process outlives a login: %s", async (how) => {
  const port = rig.connect()
  const { login, pids } = await atPrompt(port)
  await login.write("typed-secret")
  if (how === "cancel") {
    await login.cancel()
    expect(reasonOf((await login.ended).error)).toBe("login_cancelled")
  } else if (how === "client") port.close()
  else await rig.kill(how)
  await expect.poll(() => pids.filter(isAlive), PATIENCE).toEqual([])
  expect(existsSync(join(rig.env.HOME, "account")), "the half-typed line was submitted").toBe(false)
})

test("nothing of a login reaches the state directory, the log or another client", async () => {
  await rig.kill("SIGTERM")
  expect(await cli(rig, "daemon", "start", "--log-level", "debug")).toMatchObject({ code: 0 })
  try {
    const { url, token } = JSON.parse(readFileSync(join(rig.state, "endpoint.json"), "utf8"))
    const watcher = new WebSocket(url, ["alwith-runtime-v1", `alwith-auth.${token}`])
    let overheard = ""
    watcher.onmessage = ({ data }) => (overheard += data)
    await new Promise((resolve) => (watcher.onopen = resolve))
    const port = await connect({ journalRoot: rig.state })

    const chat = await Conversation.open(port, { launch: { ...launch, cwd: rig.folder() } })
    await chat.send("marker-prompt")
    await untilSnapshot(chat, ({ login }) => login)
    await chat.login({ methodId: "key", key: "key-secret" })
    const { login } = await atPrompt(port)
    await login.write("typed-secret\r")
    await login.ended
    const pages: unknown[] = []
    for (const input of [{ methodId: "key", key: "key-secret" }, { methodId: "page" }]) {
      const login = await EngineLogin.start(port, { launch, ...input, onPage: (page) => pages.push(page) })
      expect((await login.ended).error).toBeNull()
    }
    expect(pages).toEqual([{ url: "https://login.invalid/device", message: "Enter page-secret" }])

    const loginId = await port.request("engineLogin", { launch, methodId: "terminal" })
    watcher.send(JSON.stringify({ id: 1, method: "engineLoginRead", params: { loginId } }))
    await expect.poll(() => overheard, PATIENCE).toContain("no_login")
    watcher.close()
    await port.close()

    const files = readdirSync(rig.state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
    const stored = files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join()
    expect(stored).toContain("runtime started")
    for (const text of [stored, overheard]) {
      expect(text).toContain("marker-prompt")
      expect(text.match(/(key|typed|shown|page)-secret/)?.[0]).toBeUndefined()
    }
  } finally {
    await cli(rig, "daemon", "stop")
  }
})

test("no method is called without its input, and a waiting turn runs once the engine is logged in", async () => {
  const port = rig.connect()
  const chat = await Conversation.open(port, { launch: { ...launch, cwd: rig.folder() } })
  await chat.send("Hello")
  const { methods } = await untilSnapshot(chat, ({ login }) => login)
  expect(methods.map(({ kind }) => kind)).toEqual(["key", "agent", "gateway", "terminal"])
  await expect(chat.login("key")).rejects.toThrow("needs a key")
  await expect(chat.login("gateway")).rejects.toThrow("needs a gateway")
  await expect(chat.login({ methodId: "gateway", gateway: { baseUrl: "nowhere" } })).rejects.toThrow("http://")
  await expect(chat.login("terminal")).rejects.toThrow("needs a terminal")
  for (const [methodId, cause] of [
    ["key", "needs a key"],
    ["gateway", "one agent only"],
    ["telepathy", "no login method"],
  ] as const) {
    const { ended } = await EngineLogin.start(port, { launch, methodId })
    expect((await ended).error?.message).toContain(cause)
  }
  expect(existsSync(join(rig.env.HOME, "calls"))).toBe(false)

  const { login } = await atPrompt()
  await login.write("typed-secret\r")
  await untilSnapshot(chat, ({ state, login, waiting }) => state === "idle" && !login && waiting.length === 0)
})

test("a login reaches a conversation that knows the engine by its other name", async () => {
  const engine = { command: process.execPath, args: [AGENT] }
  Object.assign(rig.engines, { claude: engine, "claude-acp": engine })
  await rig.restart()
  await cli(rig, "run", "--detach", "claude-acp", "Hello", "--key", "job")
  expect(await cli(rig, "wait", "job")).toMatchObject({ code: 6 })
  const options = { launch: { engine: "claude" }, methodId: "key", key: "key-secret" }
  expect((await (await EngineLogin.start(rig.connect(), options)).ended).error).toBeNull()
  await expect.poll(async () => (await cli(rig, "wait", "job")).code, PATIENCE).toBe(0)
})

test("the command line logs in with a running runtime, whose conversation goes on, and without one", async () => {
  const login = (stdin: string, ...args: string[]) => execute(rig, rig.dir, BINARY, ["login", "one", ...args], stdin)
  await cli(rig, "run", "--detach", "one", "Hello", "--key", "job")
  expect(await cli(rig, "wait", "job")).toMatchObject({ code: 6 })
  expect(await login("")).toMatchObject({ code: 2, stderr: expect.stringContaining("--method") })
  expect(await login("wrong\n", "--method", "key")).toMatchObject({ code: 1 })
  expect(await login("key-secret\n", "--method", "key")).toMatchObject({ code: 0 })
  expect(await cli(rig, "wait", "job")).toMatchObject({ code: 0 })

  await rig.kill("SIGTERM")
  expect(await cli(rig, "logout", "one")).toMatchObject({ code: 0 })
  expect(await login("", "--status")).toMatchObject({ code: 6, stdout: expect.stringContaining("logged out") })
  expect((await login("", "--method", "page")).stderr).toContain("Open https://login.invalid/device")
  expect(JSON.parse((await login("", "--status", "--json")).stdout)).toMatchObject({ loggedIn: true })
})

test.each([
  ["doctor", "one"],
  ["run", "one", "Hello"],
])("%s names no way to log in that the command line cannot take", async (...args) => {
  const { stdout, stderr } = await cli(rig, ...args)
  expect(stdout + stderr).toContain("- key")
  expect(stdout + stderr).not.toMatch(/- (gateway|telepathy|no-command)/)
})

test("the command line hides a key, and lends its terminal to a login", async () => {
  // A login whose command is the command line gives that a real terminal to be typed into.
  const table = join(rig.dir, "engines.json")
  writeFileSync(table, JSON.stringify(rig.engines))
  const outer = join(rig.dir, "outer.sh")
  const script = `case "$*" in *--terminal) exec "$BINARY" login one --engines "$TABLE";; *) exec node "$AGENT";; esac`
  writeFileSync(outer, script)
  rig.engines.outer = { command: "sh", args: [outer], env: { BINARY, TABLE: table, AGENT } }
  await rig.restart()
  for (const [choice, prompt, secret] of [
    ["1", "API key", "key-secret"],
    ["terminal", "Code: ", "typed-secret"],
  ] as const) {
    rmSync(join(rig.env.HOME, "account"), { force: true })
    let screen = ""
    const onOutput = (text: string) => (screen += text)
    const login = await EngineLogin.start(rig.connect(), {
      launch: { engine: "outer" },
      methodId: "terminal",
      onOutput,
    })
    await expect.poll(() => screen, PATIENCE).toContain("Which? ")
    await login.write(`${choice}\r`)
    await expect.poll(() => screen, PATIENCE).toContain(prompt)
    if (choice === "terminal") {
      await login.resize({ columns: 61, rows: 17 })
      await expect.poll(() => screen, PATIENCE).toContain("size 61x17")
    }
    await login.write(`${secret}\r`)
    expect(await login.ended).toEqual({ error: null, exitCode: 0 })
    expect(screen).toContain("Logged in to one.")
    expect(screen).not.toContain("key-secret")
  }
})
