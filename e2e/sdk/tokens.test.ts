// A client whose token comes from a function, and a server that takes a token but cannot serve it.

import { once } from "node:events"
import { type ConnectionState, type TokenSource, WebSocketRuntimeClient } from "@alwith/api"
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest"
import { counted, Rig, turnAway, turnOf, until } from "../harness/index.ts"

const FULL = "This host has no room for another space."

let rig: Rig
beforeEach(async () => {
  rig = await Rig.start()
})
afterEach(() => rig.dispose())

function connect(url: string, token: TokenSource) {
  const port = new WebSocketRuntimeClient(url, token, { silenceTimeoutMs: 3000 })
  const states: ConnectionState[] = []
  port.onConnectionChange((state) => states.push(state))
  onTestFinished(() => port.close())
  return { port, states }
}

test("a stream arrives whole though the function throws, hangs, and gives a bad token and a refused one", async () => {
  const late = new EventTarget()
  const attempts = [
    () => rig.token,
    () => {
      throw new Error("the login is down")
    },
    () => once(late, "answer").then(() => rig.token),
    () => "a secret with spaces",
    () => {
      late.dispatchEvent(new Event("answer"))
      return "expired"
    },
  ]
  const relay = await rig.relay()
  const { port, states } = connect(relay.url, () => attempts.shift()?.() ?? Promise.resolve(rig.token))
  await port.start("a", { engine: "v2", cwd: rig.dir })
  const { sessionId } = await port.sessionNew("a", rig.dir)
  await port.onAcpNotification(({ params }) => Object(params).update.content?.text === "20 " && relay.cut())

  expect((await turnOf(port, "a", sessionId, "drip 200 2")).said).toBe(counted(200))
  expect(states.slice(2).map((state) => ("reason" in state ? state.reason : state))).toEqual([
    expect.stringContaining("cannot get a token: the login is down"),
    expect.stringContaining("cannot get a token: none came within 3 s"),
    expect.stringContaining("a character that a subprotocol cannot hold"),
    expect.stringContaining("401"),
    { status: "connected", resumed: true },
  ])
  expect(JSON.stringify(states)).not.toContain("secret")
  // The answer that came too late opened no socket.
  expect(relay.accepted).toBe(3)
})

test("a first attempt fails with the function's error", async () => {
  const { port } = connect(rig.url, () => Promise.reject(new Error("signed out")))
  await expect(port.ping()).rejects.toThrow(`cannot connect to ${rig.url}: cannot get a token: signed out`)
})

test("a client that is closed while it waits for a token opens no socket", async () => {
  const relay = await rig.relay()
  connect(relay.url, async () => rig.token).port.close()
  await connect(relay.url, async () => rig.token).port.ping()
  expect(relay.accepted).toBe(1)
})

test("a server's reason fails a first attempt, and is told once while reconnecting, with growing pauses", async () => {
  const { port, states } = connect(rig.url, rig.token)
  await port.ping()
  await rig.kill()
  const server = await turnAway(rig.url, FULL)
  await until(() => server.times.length >= 5)
  const [fourth = 0, fifth = 0] = server.times.slice(3)
  expect(fifth - fourth).toBeGreaterThan(300)
  expect(states.slice(2)).toEqual([
    { status: "reconnecting", reason: expect.stringContaining(FULL), unavailable: FULL },
  ])

  const second = connect(rig.url, rig.token).port
  await expect(second.ping()).rejects.toThrow(`cannot connect to ${rig.url}: ${FULL}`)
  expect(second.connection).toMatchObject({ status: "closed", unavailable: FULL })

  await server.close()
  await rig.launch()
  await port.ping()
})
