// A slow link is not a dead one, and a sleeping computer has not been waiting.

import { afterAll, beforeAll, expect, test } from "vitest"
import { Rig, text, until } from "../harness/index.ts"
import { runProgram } from "./program.ts"

const MB = 1_000_000
const STANDARD_SOCKET = ["--conditions=browser", "--experimental-websocket"]

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
})
afterAll(() => rig.dispose())

async function slowRelay(bytesPerSecond: number) {
  const relay = await rig.relay()
  relay.bytesPerSecond = bytesPerSecond
  return relay
}

/** A session whose history is one page of 2 MB. */
async function largeSession(): Promise<string> {
  const port = rig.connect()
  const agentId = crypto.randomUUID()
  await port.start(agentId, { engine: "v2", cwd: rig.dir })
  const { sessionId } = await port.sessionNew(agentId, rig.dir)
  await port.prompt(agentId, sessionId, text("flood 20 100000"))
  return sessionId
}

/** Fails as soon as the socket is given up. */
function connectOnce(url: string, silenceTimeoutMs: number) {
  return rig.connect({ silenceTimeoutMs, giveUpAfterMs: 0 }, url)
}

test("a message that takes longer to arrive than the silence limit keeps its socket", async () => {
  const sessionId = await largeSession()
  const port = connectOnce((await slowRelay(MB / 2)).url, 1500)
  expect((await port.sessionReplay(sessionId)).join("").length).toBeGreaterThan(2 * MB)
})

test("a message that takes longer to send than the silence limit keeps its socket", async () => {
  const port = connectOnce((await slowRelay(8 * MB)).url, 3000)
  const refused = port.send("nobody", "好".repeat(12 * MB))
  await expect(refused).rejects.toMatchObject({ data: { reason: "no_agent" } })
})

test("a socket that cannot see part of a message waits longer each time, until the message arrives", async () => {
  const sessionId = await largeSession()
  const relay = await slowRelay(MB)
  const program = `
    const port = new WebSocketRuntimeClient("${relay.url}", "${rig.token}", { silenceTimeoutMs: 1000 })
    let changes = 0
    port.onConnectionChange(() => ++changes > 12 && process.exit(1))
    console.log((await port.sessionReplay("${sessionId}")).join("").length)
    process.exit()`
  expect(Number(await runProgram(program, STANDARD_SOCKET))).toBeGreaterThan(2 * MB)
  expect(relay.accepted).toBeGreaterThan(1)
})

/** To a program, sleep is a stretch in which the clock runs and nothing else does. */
function sleepFor(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
}

test("sleep is not silence", async () => {
  const port = connectOnce(rig.url, 1500)
  await port.ping()
  sleepFor(2000)
  await expect(port.ping()).resolves.toBeUndefined()
})

test("sleep does not count towards giving up", async () => {
  const relay = await rig.relay()
  const port = rig.connect({ giveUpAfterMs: 2000 }, relay.url)
  await port.ping()
  relay.refusing = true
  relay.cut()
  await until(() => port.connection.status === "reconnecting")
  sleepFor(2500)
  const refused = relay.refused
  await until(() => relay.refused > refused + 1 || port.closed)
  relay.refusing = false
  await expect(port.ping()).resolves.toBeUndefined()
})
