// A question's key names that question for ever, and no other.

import { Conversation } from "@alwith/api"
import { expect, onTestFinished, test } from "vitest"
import { Rig, untilSnapshot } from "../harness/index.ts"
import { runProgram } from "./program.ts"

async function askingTwice() {
  const rig = await Rig.start()
  onTestFinished(() => rig.dispose())
  const chat = await Conversation.start(rig.connect(), { engine: "v2", cwd: rig.dir })
  void chat.prompt("ask; ask")
  const { key } = await untilSnapshot(chat, ({ pending }) => pending[0])
  return { rig, chat, key }
}

test("an approval that a restarted client sends again approves nothing", async () => {
  const { rig, chat } = await askingTwice()
  const approve = (key = "") =>
    runProgram(`
      const port = new WebSocketRuntimeClient("${rig.url}", "${rig.token}")
      const chat = await Conversation.attach(port, "${chat.sessionId}")
      const key = ${JSON.stringify(key)} || chat.snapshot().pending[0].key
      await chat.answer(key, "allow")
      port.close()
      console.log(key)`)
  const first = chat.snapshot().pending[0]
  const key = await approve()
  const second = await untilSnapshot(chat, ({ pending }) => pending.find((question) => question !== first))
  await approve(key)
  await chat.takeOver()
  expect(chat.snapshot().pending).toEqual([second])
})

test("every window has the same key for a question, also after the runtime's restart", async () => {
  const { rig, chat, key } = await askingTwice()
  const watcher = await Conversation.watch(rig.connect(), chat.sessionId)
  await rig.restart()
  const owner = await Conversation.attach(rig.connect(), chat.sessionId)
  for (const window of [watcher, owner]) expect(window.snapshot().pending).toMatchObject([{ key }])
})

test("the same question on another runtime has another key", async () => {
  const [one, other] = [await askingTwice(), await askingTwice()]
  await other.chat.answer(one.key, "allow")
  expect(other.chat.snapshot().pending).toMatchObject([{ key: other.key }])
})
