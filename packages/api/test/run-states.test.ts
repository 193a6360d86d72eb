// `observeRunStates` on a port whose answers the test holds back.

import { expect, test } from "vitest"
import { observeRunStates, type SessionRunState } from "../src/index.js"
import { tick } from "./agent/port.js"

const listOf = (title: string) => [{ title }] as SessionRunState[]

function observe() {
  const handlers = new Set<(states: SessionRunState[]) => void>()
  const read = { resolve(_states: SessionRunState[]) {}, reject(_error: Error) {} }
  const port = {
    runStates: () => new Promise<SessionRunState[]>((resolve, reject) => Object.assign(read, { resolve, reject })),
    async onRunStates(handler: (states: SessionRunState[]) => void) {
      handlers.add(handler)
      return () => void handlers.delete(handler)
    },
  }
  const seen: string[] = []
  return {
    handlers,
    read,
    seen,
    ...observeRunStates(port, ([state], source) => seen.push(`${source} ${state?.title}`)),
  }
}

test("a list that an event has overtaken is dropped", async () => {
  const { handlers, read, seen, ready } = observe()
  await tick()
  for (const handler of handlers) handler(listOf("new"))
  read.resolve(listOf("old"))
  await ready
  for (const handler of handlers) handler(listOf("newer"))
  expect(seen).toEqual(["snapshot new", "event newer"])
})

test("no listener is left by a dispose before it is ready, or by a failure", async () => {
  const early = observe()
  early.dispose()
  await early.ready
  const failed = observe()
  await tick()
  failed.read.reject(new Error("gone"))
  await expect(failed.ready).rejects.toThrow("gone")
  for (const { handlers, seen } of [early, failed]) expect([handlers.size, seen]).toEqual([0, []])
})
