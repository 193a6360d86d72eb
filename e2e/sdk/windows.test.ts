// Windows of one conversation act at random while sockets, agents and the runtime break. All must end up alike.
// SEEDS=7,8,9 runs other seeds.

import { Conversation } from "@alwith/api"
import { expect, onTestFinished, test } from "vitest"
import { outline, picker, Rig, until } from "../harness/index.ts"

const SEEDS = (process.env.SEEDS ?? "1,2,3,4").split(",").map(Number)
const STEPS = 60
const SCRIPTS = ["hello", "flood 200", "drip 10 3", "say a; ask; say b", "form", "fail", "refuse", "say a; exit 1"]

function answerAll(chat: Conversation): void {
  for (const { key, kind } of chat.snapshot().pending) {
    void chat.answer(key, kind === "permission" ? "allow" : { action: "decline" })
  }
}

function viewOf(chat: Conversation) {
  const snapshot = chat.snapshot()
  const { pending, waiting, agentId, session } = snapshot
  return { turns: outline(snapshot), state: session.state, pending, waiting, agentId }
}

test.each(SEEDS)("seed %i", async (seed) => {
  const pick = picker(seed)
  const rig = await Rig.start()
  onTestFinished(() => rig.dispose())
  const relay = await rig.relay()
  async function connect() {
    const port = rig.connect({}, relay.url)
    await port.ping()
    return port
  }
  const options = { turns: Number.POSITIVE_INFINITY }
  const clock = rig.connect()
  const first = await Conversation.start(await connect(), { engine: seed % 2 ? "v1" : "v2", cwd: rig.dir })
  await first.prompt("hello")
  const { sessionId } = first
  const chats = [first]
  const open = new Set<string>()
  function track(name: string, call: Promise<unknown>): void {
    open.add(name)
    void call.catch(() => {}).then(() => open.delete(name))
  }
  const join = async (how: "watch" | "attach") => {
    const port = await connect()
    track(
      `${how} ${chats.length} ${open.size}`,
      Conversation[how](port, sessionId, options).then((chat) => chats.push(chat)),
    )
  }

  for (let step = 0; step < STEPS; step++) {
    const any = pick(chats)
    const able = chats.findLast((chat) => !chat.snapshot().readOnly) ?? any
    const prompt = () => track(`prompt ${step}`, able.prompt(pick(SCRIPTS)))
    await pick<() => unknown>([
      ...Array(6).fill(prompt),
      ...Array(3).fill(() => answerAll(able)),
      () => track(`prompt ${step}`, any.prompt("hello")),
      () => track(`cancel ${step}`, able.cancel()),
      () => track(`stop ${step}`, able.stop()),
      () => track(`takeOver ${step}`, any.takeOver()),
      () => join("watch"),
      () => join("attach"),
      () => relay.cut(),
      () => pick([true, false, false]) && rig.restart(),
    ])()
    for (let beats = pick([0, 1, 5, 20]); beats > 0; beats--) await clock.ping()
  }

  const last = await Conversation.watch(clock, sessionId, options)
  const settle = () => {
    for (const chat of chats) if (!chat.snapshot().readOnly) answerAll(chat)
    return [...open]
  }
  await expect.poll(settle, { timeout: 60_000 }).toEqual([])
  await last.takeOver()
  await until(() => {
    answerAll(last)
    return last.snapshot().session.state === "idle"
  })
  expect((await last.prompt("goodbye")).stopReason).toBe("end_turn")

  const expected = viewOf(await Conversation.watch(await connect(), sessionId, options))
  expect(expected.turns.at(-1)).toEqual(["user: goodbye", "assistant: goodbye"])
  for (const chat of [...chats, last]) await expect.poll(() => viewOf(chat), { timeout: 60_000 }).toEqual(expected)
  await expect.poll(() => chats.filter((chat) => chat.snapshot().owned).length, { timeout: 60_000 }).toBe(0)
  expect(await clock.agents()).toHaveLength(1)
})
