import { Conversation, textOf } from "@alwith/api"

/** Runs a turn of the demo agent, allowing what it asks, and gives the stop reason and the agent's words. */
export async function turn(port, cwd) {
  const conversation = await Conversation.start(port, { engine: "demo", cwd })
  const answered = new Set()
  conversation.subscribe(() => {
    for (const { key } of conversation.snapshot().pending.filter(({ key }) => !answered.has(key))) {
      answered.add(key)
      conversation.answer(key, "allow")
    }
  })
  const { stopReason } = await conversation.prompt("你好")
  const words = conversation.snapshot().session.items.filter((item) => item.kind === "assistant")
  await conversation.stop()
  return `${stopReason}: ${words.map((item) => textOf(item.content)).join("\n")}`
}
