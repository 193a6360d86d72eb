// A client that shows some conversations receives nothing of the others' streams, unless it asks.

import { Conversation, type RuntimeFrame, WebSocketRuntimeClient } from "@alwith/api"
import { expect, onTestFinished, test } from "vitest"
import { Rig, replyOf } from "../harness/index.ts"

class CountingClient extends WebSocketRuntimeClient {
  /** The type of each event that has arrived. */
  readonly types: string[] = []

  protected override receiveFrame(frame: RuntimeFrame): void {
    if ("type" in frame) this.types.push(frame.type)
    super.receiveFrame(frame)
  }
}

async function setUp() {
  const rig = await Rig.start()
  onTestFinished(() => rig.dispose())
  const launch = { engine: "v2", cwd: rig.folder() }
  const port = new CountingClient(rig.url, rig.token)
  onTestFinished(() => port.close())
  const shown = await Conversation.open(port, { launch })
  await shown.prompt("hello")
  const other = await Conversation.open(rig.connect(), { launch })
  /** The types of event that reach `port` while the other conversation runs a turn. */
  async function overheard(prompt = "flood 50"): Promise<string[]> {
    await port.ping()
    port.types.length = 0
    await other.prompt(prompt)
    await port.ping()
    return [...new Set(port.types)]
  }
  return { rig, port, shown, overheard }
}

test("nothing of another conversation arrives, also after a restart of the runtime", async () => {
  const { rig, shown, overheard } = await setUp()
  expect(await overheard()).toEqual([])
  await rig.restart()
  await shown.prompt("again")
  expect(replyOf(shown.snapshot())).toBe("again")
  expect(await overheard()).toEqual([])
})

test("a watcher of one session receives no frame of another", async () => {
  const { port, shown, overheard } = await setUp()
  await Conversation.watch(port, shown.sessionId)
  expect(await overheard()).toEqual(["runStates"])
})

test("a listener hears every agent while it listens, and nothing from before", async () => {
  const { port, overheard } = await setUp()
  const said: string[] = []
  for (const word of ["one", "two"]) {
    const unsubscribe = await port.onAcpNotification(({ params }) => {
      const { update } = Object(params)
      if (update.sessionUpdate === "agent_message_chunk") said.push(update.content.text)
    })
    await overheard(word)
    unsubscribe()
    expect(await overheard()).toEqual([])
  }
  expect(said).toEqual(["one", "two"])
})

test("a list hears that the others change, and none of their frames", async () => {
  const { port, overheard } = await setUp()
  await port.onConversationChanged(() => {})
  expect(await overheard()).toEqual(["conversationChanged"])
})

test("a back end that only sends turns receives no stream, until it listens or subscribes", async () => {
  const rig = await Rig.start()
  onTestFinished(() => rig.dispose())
  const port = new CountingClient(rig.url, rig.token)
  onTestFinished(() => port.close())
  const { conversationId } = await port.conversationOpen({ launch: { engine: "v2", cwd: rig.folder() } })
  async function eventsOfTurn(): Promise<string[]> {
    port.types.length = 0
    const { turnId } = await port.conversationSend({ conversationId, prompt: "flood 50" })
    expect(await port.conversationTurn({ conversationId, turnId, wait: true })).toMatchObject({ state: "completed" })
    return port.types
  }
  expect(await eventsOfTurn()).toEqual([])
  const unsubscribe = await port.onAcpNotification(() => {})
  expect(await eventsOfTurn()).toContain("acpNotification")
  unsubscribe()
  expect(await eventsOfTurn()).toEqual([])
  await port.conversationSubscribe({ conversationIds: [conversationId] })
  const stopListening = await port.onExit(() => {})
  stopListening()
  expect(await eventsOfTurn()).toContain("acpNotification")
})
