// TauriRuntimeClient against hosts other than ours, through Tauri's own mock of its IPC. e2e/tauri has the real one.

import { emit } from "@tauri-apps/api/event"
import { mockIPC } from "@tauri-apps/api/mocks"
import { afterEach, expect, test, vi } from "vitest"
import { EXIT_EVENT, LINES_EVENT, TauriRuntimeClient } from "../src/tauri/index.js"

afterEach(() => vi.unstubAllGlobals())

const never = new Promise(() => {})

/** A host that keeps the requests it is sent, `subscribe` aside. */
function host({ start = () => null, send = (_method) => null } = {}) {
  const requests = []
  vi.stubGlobal("window", { crypto })
  const serve = (command, { connectionId, line }) => {
    if (command === "runtime_start") return start()
    const request = { ...JSON.parse(line), connectionId }
    if (request.method === "subscribe") return null
    requests.push(request)
    return send(request.method)
  }
  mockIPC(serve, { shouldMockEvents: true })
  return {
    requests,
    received: (count) => vi.waitFor(() => expect(requests).toHaveLength(count), 10_000),
    say: (...frames) =>
      emit(
        LINES_EVENT,
        frames.map((frame) => JSON.stringify(frame)),
      ),
  }
}

test("a response for another connection is ignored", async () => {
  const { requests, received, say } = host()
  const answer = new TauriRuntimeClient().request("ping")
  await received(1)
  const { id, connectionId } = requests[0]
  await say({ id, connectionId: "before the reload", result: "stale" }, { id, connectionId, result: "pong" })
  expect(await answer).toBe("pong")
})

test("a line waits until the host has taken the one before", async () => {
  let take = () => {}
  const { requests, received } = host({
    start: () => ({ sendsReturnAtOnce: true }),
    send: () => new Promise((resolve) => (take = resolve)),
  })
  const client = new TauriRuntimeClient()
  client.request("first")
  client.request("second")
  await received(1)
  expect(requests.map(({ method }) => method)).toEqual(["first"])
  take()
  await received(2)
})

test("a host whose send lasts until the response does not block the next request", async () => {
  const { requests, received } = host({ send: () => never })
  const client = new TauriRuntimeClient()
  client.request("prompt")
  client.request("acpRespond")
  await received(2)
  expect(requests.map(({ method }) => method)).toEqual(["prompt", "acpRespond"])
})

test("a bare lagged makes the client look for what it missed", async () => {
  const { requests, received, say } = host()
  await new TauriRuntimeClient().onRunStates(() => {})
  await say({ type: "lagged" })
  await received(1)
  expect(requests[0].method).toBe("agents")
})

test("the runtime's exit fails open and later requests", async () => {
  const { received } = host()
  const client = new TauriRuntimeClient()
  const open = client.ping().catch((error) => error)
  await received(1)
  await emit(EXIT_EVENT, { code: null, signal: 9 })
  expect(await open).toMatchObject({ code: -32001, message: "the runtime exited on signal 9" })
  await expect(client.ping()).rejects.toMatchObject({ code: -32001 })
})

test("a runtime that cannot start fails the request with the host's reason", async () => {
  host({ start: () => Promise.reject("no such file") })
  await expect(new TauriRuntimeClient().ping()).rejects.toThrow("runtime_start failed: no such file")
})
