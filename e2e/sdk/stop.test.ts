// Ending an agent on purpose is a stop, and nothing shows it as a crash.

import { Agents, Conversation } from "@alwith/api"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { INFO, Rig, replyOf, until, untilSnapshot } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
})
afterAll(() => rig.dispose())

describe.each(["v1", "v2"])("on %s, in mid-turn", (engine) => {
  test("a conversation's prompt ends as cancelled, and the next one runs", async () => {
    const chat = await Conversation.start(rig.connect(), { engine, cwd: rig.dir })
    const turn = chat.prompt("say working; hang")
    await untilSnapshot(chat, replyOf)
    await chat.stop()
    expect(await turn).toMatchObject({ stopReason: "cancelled" })
    const { error, exit, session, turns, runState } = chat.snapshot()
    expect([error, session.error, runState?.interruption ?? null]).toEqual([null, null, null])
    expect(exit).toMatchObject({ stopped: true })
    expect(turns).toMatchObject([{ stopReason: "cancelled" }])
    expect((await chat.prompt("again")).stopReason).toBe("end_turn")
  })

  test("an agent's open and later calls say that it was stopped", async () => {
    const port = rig.connect()
    const agent = await new Agents(port, { info: INFO }).start(engine, { engine, cwd: rig.dir })
    const { sessionId } = await port.sessionNew(engine, rig.dir)
    const turn = agent.prompt(sessionId, "hang").catch((error) => error)
    await until(async () => (await port.runStates()).some((it) => it.sessionId === sessionId && it.state === "running"))
    await agent.stop()
    const stopped = { name: "AgentGoneError", message: `agent ${engine} was stopped` }
    expect(await turn).toMatchObject(stopped)
    await expect(agent.request("_echo")).rejects.toMatchObject(stopped)
  })
})
