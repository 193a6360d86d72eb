// `sleepAfterMs` in the SDK.

import { Conversation, type RuntimeLaunch } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { outline, Rig, untilSnapshot } from "../harness/index.ts"

let rig: Rig
let launch: RuntimeLaunch
beforeAll(async () => {
  rig = await Rig.start()
  launch = { engine: "v2", cwd: rig.folder() }
})
afterAll(() => rig.dispose())

test("a conversation falls asleep with no error, and goes on", async () => {
  const chat = await Conversation.open(rig.connect(), { launch, sleepAfterMs: 10 })
  await chat.prompt("one")
  await untilSnapshot(chat, ({ state }) => state === "asleep")
  expect(chat.snapshot()).toMatchObject({ sleepAfterMs: 10, agentId: null, error: null, failed: false })
  await chat.prompt("two")
  expect(outline(chat.snapshot())).toEqual([
    ["user: one", "assistant: one"],
    ["user: two", "assistant: two"],
  ])
})

test("only `open` makes a conversation that sleeps by default", async () => {
  const opened = await Conversation.open(rig.connect(), { launch })
  const started = await Conversation.start(rig.connect(), launch)
  const again = await Conversation.open(rig.connect(), { sessionId: started.sessionId })
  expect([opened, started, again].map((chat) => chat.snapshot().sleepAfterMs)).toEqual([900_000, "never", "never"])
})

test("Infinity is never, and what is no time is refused by name", async () => {
  const chat = await Conversation.open(rig.connect(), { launch, sleepAfterMs: Number.POSITIVE_INFINITY })
  expect(chat.snapshot().sleepAfterMs).toBe("never")
  for (const time of [Number.NaN, -1, 0.5]) {
    await expect(chat.setSleepAfter(time)).rejects.toThrow(/sleepAfterMs/)
    await expect(Conversation.open(rig.connect(), { launch, sleepAfterMs: time })).rejects.toThrow(/sleepAfterMs/)
  }
  await chat.setSleepAfter(60_000)
  await untilSnapshot(chat, ({ sleepAfterMs }) => sleepAfterMs === 60_000)
})
