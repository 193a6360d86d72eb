// An agent with every kind of login. It keeps its login in $HOME/account, and reads that only when it starts.
// With --v2 it speaks ACP v2, and with --terminal it is its own terminal login.
// With --script it names that login as Mistral Vibe does.
// It never answers a key or a gateway with "hang" in it. While $HOME/page says "hang" or "refuse", so does its login by a page.

import { spawn } from "node:child_process"
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"

const ACCOUNT = join(process.env.HOME, "account")
const PAGE = join(process.env.HOME, "page")
const v2 = process.argv.includes("--v2")
const lines = createInterface({ input: process.stdin, terminal: false })

if (process.argv.lastIndexOf(process.argv[1]) > 1) process.exit(2) // its own path is no argument
if (process.argv.includes("--terminal")) terminalLogin()
else agent()

function terminalLogin() {
  const stubborn = "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000)"
  const stray = spawn(process.execPath, ["-e", stubborn], { detached: true, stdio: "ignore" })
  const size = () => console.log(`size ${process.stdout.columns}x${process.stdout.rows}`)
  process.stdout.on("resize", size)
  size()
  console.log(`pids ${process.pid} ${stray.pid}.`)
  process.stdout.write(`${"验".repeat(20_000)}\n\x1b[38;2;255;170;0m${process.env.GREETING}-secret Code: \x1b[0m`)
  lines.on("line", (code) => {
    if (code === "typed-secret") writeFileSync(ACCOUNT, code)
    process.exit(code === "typed-secret" ? 0 : 3)
  })
}

function methods(capabilities) {
  const env = v2 ? [{ name: "GREETING", value: "shown" }] : { GREETING: "shown" }
  const terminal = capabilities.auth?.terminal
  const hasTerminal = v2 ? typeof terminal === "object" : terminal === true
  const args = [process.argv[1], "--terminal"]
  const recipe = process.argv.includes("--script")
    ? { args, _meta: { "terminal-auth": { command: process.execPath, args, env } } }
    : { args: ["--terminal"], env }
  return [
    { id: "key", _meta: { "api-key": {} } },
    { id: "page" },
    { id: "gateway", _meta: { gateway: {} } },
    { id: "telepathy", type: "_telepathy" },
    { id: "no-command", _meta: { type: "terminal", args: ["--auth-type=key"] } },
    ...(hasTerminal ? [{ id: "terminal", type: "terminal", ...recipe }] : []),
  ].map(({ id, ...rest }) => ({ ...(v2 ? { methodId: id, type: "agent" } : { id }), name: id, ...rest }))
}

function agent() {
  let loggedIn = existsSync(ACCOUNT)
  let waitingLogin
  const write = (frame) => console.log(JSON.stringify({ jsonrpc: "2.0", ...frame }))
  const refuse = (id) => write({ id, error: { code: -32000, message: "Authentication required" } })
  const accept = (id) => {
    writeFileSync(ACCOUNT, "")
    loggedIn = true
    write({ id, result: {} })
  }
  lines.on("line", (line) => {
    const { id, method, params, result } = JSON.parse(line)
    if (method === "initialize") {
      const authMethods = methods(v2 ? params.capabilities : params.clientCapabilities)
      const rest = v2 ? { capabilities: { session: {} } } : { agentCapabilities: { auth: { logout: {} } } }
      write({ id, result: { protocolVersion: v2 ? 2 : 1, authMethods, ...rest } })
    } else if (method === (v2 ? "auth/login" : "authenticate")) {
      appendFileSync(join(process.env.HOME, "calls"), `${params.methodId}\n`)
      if (params.methodId === "page") {
        waitingLogin = id
        const page = { mode: "url", url: "https://login.invalid/device", message: "Enter page-secret" }
        write({ id: "page", method: "elicitation/create", params: { ...page, elicitationId: "e", requestId: id } })
      } else if (params._meta?.["api-key"]?.apiKey === "key-secret") accept(id)
      else if (params._meta?.gateway?.baseUrl === "https://gateway.invalid") accept(id)
      else if (!JSON.stringify(params).includes("hang")) refuse(id)
    } else if (id === "page") {
      const outcome = existsSync(PAGE) ? readFileSync(PAGE, "utf8") : result.action
      if (outcome === "accept") accept(waitingLogin)
      else if (outcome === "refuse") refuse(waitingLogin)
    } else if (method === (v2 ? "auth/logout" : "logout")) {
      rmSync(ACCOUNT, { force: true })
      write({ id, result: {} })
    } else if (method === "session/new") {
      if (loggedIn) write({ id, result: { sessionId: crypto.randomUUID() } })
      else refuse(id)
    } else if (method === "session/prompt") write({ id, result: { stopReason: "end_turn" } })
  })
}
