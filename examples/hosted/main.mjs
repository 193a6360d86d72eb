// Starts alwith-server, and the web application in front of it.
// Usage: node main.mjs --dir DIR [--port N] [--origin URL] [--socket URL] [--token-seconds N] [-- SERVER FLAGS]

import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import { getRequestListener } from "@hono/node-server"
import { createApp } from "./app.mjs"
import { Links } from "./links.mjs"
import { tokenSigner } from "./tokens.mjs"
import { Users } from "./users.mjs"

const { values: options, positionals: serverFlags } = parseArgs({
  allowPositionals: true,
  options: {
    dir: { type: "string" },
    port: { type: "string", default: "7500" },
    origin: { type: "string" },
    socket: { type: "string" },
    "token-seconds": { type: "string", default: "300" },
    ui: { type: "string", default: fileURLToPath(new URL("../../apps/workbuddy/dist", import.meta.url)) },
  },
})

function fail(message) {
  console.error(message)
  process.exit(1)
}

const { dir, ui } = options
if (!dir) fail("--dir must name the directory for users, links and spaces")
if (!/^[1-9]\d*$/.test(options["token-seconds"])) fail("--token-seconds must be a whole number of 1 or more")
if (!existsSync(join(ui, "index.html"))) fail(`${ui} has no WorkBuddy; run npm run build -w apps/workbuddy`)

// No token has to outlive this process, so the key that signs them is never stored.
const secret = randomBytes(32).toString("hex")
const program = process.env.ALWITH_SERVER ?? "alwith-server"
const listen = serverFlags.includes("--listen") ? [] : ["--listen", "ws://127.0.0.1:7501"]
const server = spawn(program, ["--dir", join(dir, "server"), ...listen, ...serverFlags], {
  env: { ...process.env, ALWITH_SERVER_SECRET: secret },
  stdio: ["ignore", "pipe", "inherit"],
})
server.on("error", (error) => fail(`cannot start ${program}: ${error.message}; install it, or set ALWITH_SERVER`))
server.on("exit", (code, signal) => process.exit(server.killed ? 0 : (code ?? fail(`${program} got ${signal}`))))
process.on("exit", () => server.kill())
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => server.kill())

const [readyLine] = await once(createInterface(server.stdout), "line")
const serverUrl = JSON.parse(readyLine).url

const http = createServer().listen(Number(options.port), "127.0.0.1")
await once(http, "listening")
const origin = new URL(options.origin ?? `http://127.0.0.1:${http.address().port}`).origin
const app = createApp({
  origin,
  ui,
  serverUrl,
  socketUrl: options.socket ?? serverUrl,
  users: new Users(dir),
  links: new Links(dir),
  sign: tokenSigner(secret, Number(options["token-seconds"])),
})
http.on("request", getRequestListener(app.fetch))
console.log(`Open ${origin}`)
