// `Conversation.open` with the real agents.

import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { Conversation } from "@alwith/api"
import { afterAll, afterEach, beforeAll, expect, test } from "vitest"
import { choose, expectAllFormsAlike, GREETING, Rig, untilSnapshot } from "../harness/index.ts"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterEach(() => expectAllFormsAlike(rig))
afterAll(() => rig.dispose())

test("with Gemini, an image, a command and a failed turn look the same after its agent has been restarted", async () => {
  const chat = await Conversation.open(rig.connect(), { launch: { engine: "gemini", cwd: rig.folder() } })
  const read = async () => {
    const { turns, session } = (await Conversation.open(rig.connect(), { sessionId: chat.sessionId })).snapshot()
    return { turns, terminals: session.terminals }
  }
  await chat.send([
    { type: "text", text: "Look" },
    { type: "image", mimeType: "image/png", data: PIXEL },
  ])
  await chat.send("[shell]")
  const { key, params } = await untilSnapshot(chat, ({ pending }) => pending[0])
  await chat.answer(key, choose(params, "allow_once"))
  expect((await (await chat.send("[fail]")).result).state).toBe("failed")
  const [shown, stored] = [chat.snapshot().turns, await read()]
  expect(shown.map(({ stopReason }) => stopReason)).toEqual(["end_turn", "end_turn", "error"])

  await chat.stop()
  await chat.wake()
  expect(chat.snapshot().turns).toEqual(shown)
  expect(await read()).toEqual(stored)
  expect((await (await chat.send("Hello")).result).text).toBe(GREETING)
  expect(chat.snapshot().turns.slice(0, -1)).toEqual(shown)
  await chat.stop()
})

test("a turn of Claude has its own cost in a new process, whether the former one was stopped or killed", async () => {
  const port = rig.connect()
  const chat = await Conversation.open(port, { launch: { engine: "claude", cwd: rig.folder() } })
  const costOfTurn = async () => (await (await chat.send("Hello")).result).cost?.amount ?? 0
  let total = 0
  for (let turn = 0; turn < 4; turn++) total += await costOfTurn()
  // Claude makes titles meanwhile, and whichever turn ends next pays for them. So no two need cost the same.
  const expectOwnCost = async () => {
    const cost = await costOfTurn()
    expect(cost).toBeGreaterThan(0)
    expect(cost).toBeLessThan(total)
  }
  await chat.stop()
  await expectOwnCost()

  const agent = (await port.agents()).find(({ agentId }) => agentId === chat.snapshot().agentId)
  if (!agent) throw new Error("Claude is not running")
  process.kill(-agent.pid, "SIGKILL")
  await untilSnapshot(chat, ({ agentId }) => agentId === null)
  await expectOwnCost()
  await chat.stop()
})

test("a Claude that is logged out shows as a wish for a login", async () => {
  const HOME = join(rig.folder(), "home")
  mkdirSync(HOME)
  const launch = { engine: "claude", cwd: rig.folder(), env: { HOME, ANTHROPIC_API_KEY: "" } }
  const chat = await Conversation.open(rig.connect(), { launch })
  await chat.send("Hello")
  const login = await untilSnapshot(chat, (snapshot) => snapshot.login)
  expect(login.methods).toContainEqual(expect.objectContaining({ kind: "terminal" }))
  expect(chat.snapshot()).toMatchObject({ state: "requires_action", waitsFor: "login" })
  await chat.stop()
})
