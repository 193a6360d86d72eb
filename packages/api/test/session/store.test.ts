/** What `SessionStore` does beyond the fold, which the vectors cover. */

import { expect, test, vi } from "vitest"
import { createSession, type Session, SessionStore, textOf } from "../../src/session/index.js"
import { recorded, viaJson } from "./script.js"

vi.setConfig({ testTimeout: 60_000 })

const text = (text: string) => ({ type: "text" as const, text })
const chunk = (words: string) => ({ sessionUpdate: "agent_message_chunk", content: text(words) })
const said = (session: Session) => session.items.map((item) => (item.kind === "assistant" ? textOf(item.content) : ""))

function watched() {
  const store = new SessionStore()
  const heard: Session[] = []
  return { store, heard, stop: store.subscribe((session) => heard.push(session)) }
}

test("an unknown id throws an error that names it, except where an update creates the session", () => {
  const store = new SessionStore()
  expect(() => store.get("nope")).toThrow("unknown session nope")
  expect(() => store.turns("nope")).toThrow("unknown session nope")
  expect(() => store.addPrompt("nope", [text("hi")])).toThrow("unknown session nope")
  expect(() => store.markInterrupted("nope")).toThrow("unknown session nope")
  expect(store.accept("nope", chunk("hi"))).toBe(store.get("nope"))
})

test("a listener hears each change once, nothing that changes nothing, and nothing after it stops", () => {
  const { store, heard, stop } = watched()
  const first = store.accept("s", chunk("a"))
  store.accept("s", { sessionUpdate: "cursor_update", cursor: "passing" })
  store.set(first)
  const second = store.accept("s", chunk("b"))
  stop()
  store.accept("s", chunk("c"))
  expect(heard).toEqual([first, second])
})

test("a page of history is one change, and leaves the former session as it was", () => {
  const { store, heard } = watched()
  const page = (from: number) =>
    recorded(
      [0, 1, 2].map((n) => ({ at: from + n, update: chunk(`${from + n}`) })),
      from,
    )
  store.acceptHistory("s", page(0))
  store.acceptHistory("s", page(3))
  expect(heard.map(said)).toEqual([["012"], ["012345"]])
})

test("a listener that throws is reported, and harms neither the fold nor the others", () => {
  const reject = vi.spyOn(Promise, "reject").mockResolvedValue(undefined as never)
  const store = new SessionStore()
  const error = new Error("a broken view")
  const after = vi.fn()
  store.subscribe(() => {
    throw error
  })
  store.subscribe(after)
  const session = store.accept("s", chunk("a"))
  const reported = [...reject.mock.calls]
  reject.mockRestore()
  expect(reported).toEqual([[error]])
  expect(after.mock.calls).toEqual([[session]])
})

test("a session deleted from the map is forgotten whole", () => {
  const store = new SessionStore({ now: () => 1 })
  store.accept("s", { sessionUpdate: "tool_call", toolCallId: "t", title: "Read" })
  store.addPrompt("s", [text("waiting")])
  store.turns("s")
  store.sessions.delete("s")
  expect(store.accept("s", chunk("a"))).toEqual(new SessionStore({ now: () => 1 }).accept("s", chunk("a")))
  expect(store.turns("s")).toHaveLength(1)
})

test("local ids do not collide with those of a session restored from JSON", () => {
  const [before, after] = [new SessionStore(), new SessionStore()]
  before.set(createSession("s", "/"))
  const first = before.addPrompt("s", [text("same")])
  after.set(viaJson(before.get("s")))
  const second = after.addPrompt("s", [text("same")])
  expect(after.get("s").items.map((item) => item.id)).toEqual([first, second])
  expect(second).not.toBe(first)
})

test("a tool that sends its whole growing output 5,000 times holds the last copy only", () => {
  const store = new SessionStore()
  for (let length = 1; length <= 5000; length++) {
    const content = [{ type: "content", content: text(".".repeat(length)) }]
    store.accept("s", { sessionUpdate: "tool_call_update", toolCallId: "t", content })
  }
  expect(JSON.stringify(store.get("s")).match(/\.+/g)).toEqual([".".repeat(5000)])
})

test("tools nest deeper than the stack, and all close with their turn", () => {
  const store = new SessionStore({ parentOf: (tool) => `${Number(tool.id) - 1}` })
  const tools = Array.from({ length: 30_000 }, (_, n) => ({ sessionUpdate: "tool_call", toolCallId: `${n}` }))
  const updates = [...tools, { sessionUpdate: "state_update", state: "idle" }]
  store.acceptHistory("s", recorded(updates.map((update) => ({ at: 0, update }))))
  let closed = 0
  for (let [entry] = store.turns("s")[0].entries; entry?.kind === "tool"; [entry] = entry.children) {
    if (entry.status === "completed") closed++
  }
  expect(closed).toBe(30_000)
})
