// The receiver of docs/unattended.md, which checks signatures with the `standardwebhooks` package, against a runtime.

import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer as createHttpsServer } from "node:https"
import { type AddressInfo, createServer } from "node:net"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { Conversation } from "@alwith/api"
import { execa } from "execa"
import { Webhook } from "standardwebhooks"
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest"
import { Rig, stopProcess, until } from "../harness/index.ts"
import { type Sample, samplesOf } from "./fences.ts"
import { Project } from "./project.ts"

const sample = samplesOf("docs/unattended.md").find(({ code }) => code.includes("standardwebhooks")) as Sample
const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`
const secret = newSecret()

let project: Project
beforeAll(async () => {
  project = new Project()
  expect(await project.compile([sample])).toEqual([])
})
afterAll(() => project.remove())

async function runtimeThatPostsTo(url: string, env = {}) {
  const rig = await Rig.start({ flags: ["--webhook", url], env: { ALWITH_RUNTIME_WEBHOOK_SECRET: secret, ...env } })
  onTestFinished(() => rig.dispose())
  return rig
}

/** Runs the sample, and gives the lines that it prints once it listens. */
async function startReceiver(port: number, secret: string) {
  const env = { PORT: String(port), ALWITH_RUNTIME_WEBHOOK_SECRET: secret }
  const child = spawn(process.execPath, [join(project.dir, `${sample.stem}.js`)], { env })
  onTestFinished(() => stopProcess(child))
  const lines: string[] = []
  createInterface(child.stdout).on("line", (line) => lines.push(line))
  await until(() => lines.shift() === "listening")
  return { lines, stop: () => stopProcess(child) }
}

async function metric(rig: Rig, name: string): Promise<number> {
  const headers = { authorization: `Bearer ${rig.token}` }
  const response = await fetch(`${rig.url.replace("ws", "http")}/metrics`, { headers })
  return Number(new RegExp(`^${name} (.*)`, "m").exec(await response.text())?.[1])
}

test("a receiver that is down through a restart then gets every event in order", async () => {
  // It hangs up on everybody, and keeps the port for the receiver.
  const down = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1")
  await once(down, "listening")
  const { port } = down.address() as AddressInfo
  const rig = await runtimeThatPostsTo(`http://127.0.0.1:${port}/`)
  const chat = await Conversation.open(rig.connect(), { launch: { engine: "v2", cwd: rig.folder() } })
  await (await chat.send("你好", { id: "一" })).result
  await (await chat.send("fail", { id: "two" })).result.catch(() => {})
  await chat.send("ask", { id: "three" })
  await until(async () => (await metric(rig, "alwith_webhook_backlog")) === 3)

  await rig.restart()
  await chat.stop()
  await once(down.close(), "close")

  const stranger = await startReceiver(port, newSecret())
  await rig.restart()
  await until(() => metric(rig, "alwith_webhook_failures_total"))
  await stranger.stop()
  expect(stranger.lines).toEqual([])

  const { lines } = await startReceiver(port, secret)
  await until(async () => lines.length >= 4 && (await metric(rig, "alwith_webhook_backlog")) === 0)
  const expected = ["turn 一 is completed", "turn two is failed", "waits for question", "turn three is stopped"]
  expect(lines).toEqual(expected.map((line) => `${chat.conversationId}: ${line}`))
})

test("an https receiver gets events only if its certificate is trusted", async () => {
  const certify = async (name: string) => {
    const [key, cert] = [join(project.dir, `${name}.key`), join(project.dir, `${name}.pem`)]
    const kind = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(" ")
    const names = ["-subj", `/CN=${name}`, "-addext", "subjectAltName=IP:127.0.0.1"]
    await execa("openssl", [...kind, ...names, "-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", cert])
    return { path: cert, key: readFileSync(key), cert: readFileSync(cert) }
  }
  const [trusted, unknown] = [await certify("trusted"), await certify("unknown")]
  const events: unknown[] = []
  const server = createHttpsServer({ key: unknown.key, cert: unknown.cert }, async (request, response) => {
    events.push(new Webhook(secret).verify(await text(request), request.headers as Record<string, string>))
    response.end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  const { port } = server.address() as AddressInfo
  const rig = await runtimeThatPostsTo(`https://127.0.0.1:${port}/`, { SSL_CERT_FILE: trusted.path })
  const chat = await Conversation.open(rig.connect(), { launch: { engine: "v1", cwd: rig.folder() } })
  await (await chat.send("hello", { id: "one" })).result
  await until(() => metric(rig, "alwith_webhook_failures_total"))
  expect(events).toEqual([])

  server.setSecureContext({ key: trusted.key, cert: trusted.cert })
  await until(() => events.length)
  expect(events).toMatchObject([{ type: "turn.ended", data: { turnId: "one" } }])
})
