// What the runtime knows is shown, even if the agent does not say it.

import { fileURLToPath } from "node:url"
import { Conversation, describeError } from "@alwith/api"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { cli } from "../cli/shell.ts"
import { expectAllFormsAlike, Rig, untilSnapshot } from "../harness/index.ts"

const script = fileURLToPath(new URL("terse-agent.mjs", import.meta.url))
const terse = (version: string) => ({ command: process.execPath, args: [script, version] })

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ engines: { terse1: terse("1"), terse2: terse("2") } })
})
afterAll(() => rig.dispose())

const open = (engine: string) => Conversation.open(rig.connect(), { launch: { engine, cwd: rig.folder() } })
const toolOf = (chat: Conversation) => chat.snapshot().session.items.findLast((item) => item.kind === "tool")

describe.each(["terse1", "terse2"])("%s", (engine) => {
  test("a tool that is denied, or whose question is cancelled, shows so", async () => {
    const chat = await open(engine)
    for (const refusal of ["denied", "cancelled"]) {
      const { result } = await chat.send("ask")
      const { key } = await untilSnapshot(chat, ({ pending }) => pending[0])
      await (refusal === "denied" ? chat.answer(key, "reject_once") : chat.cancel())
      await result
      expect(toolOf(chat)).toMatchObject({ title: "Tidy up", toolKind: "delete", status: "cancelled", refusal })
    }
    const { stderr } = await cli(rig, "run", engine, "ask", "--deny")
    expect(stderr).toContain("✗ Tidy up (denied)")
  })

  test("a cancelled tool is not completed, and its command is listed until it ends", async () => {
    const chat = await open(engine)
    const { result } = await chat.send("sleep")
    await untilSnapshot(chat, () => toolOf(chat))
    await chat.cancel()
    expect((await result).stopReason).toBe("end_turn")
    expect(toolOf(chat)).toMatchObject({ status: "cancelled" })
    const left = await untilSnapshot(chat, ({ leftRunning }) => leftRunning?.[0])
    expect(chat.snapshot().leftRunning).toEqual([{ pid: left.pid, program: "sleep" }])
    process.kill(left.pid)
    await untilSnapshot(chat, ({ leftRunning }) => leftRunning?.length === 0)
    await expectAllFormsAlike(rig)
  })

  test("an error is shown with the cause in its data", async () => {
    const chat = await open(engine)
    const { error } = await (await chat.send("fail")).result
    const words = "Internal error: the disk is full"
    expect(error && describeError(error)).toBe(words)
    const { conversationId } = chat.snapshot()
    expect((await cli(rig, "wait", conversationId)).stderr).toContain(words)
    expect((await cli(rig, "run", engine, "fail")).stderr).toContain(words)
  })
})

test("a state that the agent does not know is not taken for the turn's end", async () => {
  const chat = await open("terse2")
  const { result } = await chat.send("lost")
  await untilSnapshot(chat, ({ session }) => session.stateUnknown)
  expect([chat.snapshot().state, toolOf(chat)?.status]).toEqual(["running", "in_progress"])
  await chat.cancel()
  expect((await result).notices).toMatchObject([{ title: "The link is down", description: "Trying again" }])
  expect(chat.snapshot().session.stateUnknown).toBe(false)
})
