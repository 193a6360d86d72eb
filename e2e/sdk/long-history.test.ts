// What a conversation downloads of a long or bulky history, and what it says of turns that are gone.

import { Conversation, type FrameRuntimeClient, isDeferred, policies } from "@alwith/api"
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest"
import { outline, Rig, until } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
})
afterAll(() => rig.dispose())

/** Runs these turns in a new conversation, which no client shows. */
async function stored(prompts: string[], port = rig.connect()) {
  const { conversationId } = await port.conversationOpen({ launch: { engine: "v2", cwd: rig.folder() } })
  let turnId = ""
  for (const prompt of prompts) ({ turnId } = await port.conversationSend({ conversationId, prompt }))
  const { sessionId } = await port.conversationTurn({ conversationId, turnId, wait: true })
  return { conversationId, sessionId: sessionId ?? "" }
}

/** How many bytes a new client downloads for `work`, and for whatever that leaves running. */
async function downloadOf(work: (port: FrameRuntimeClient) => Promise<unknown>): Promise<number> {
  const relay = await rig.relay()
  const port = rig.connect({}, relay.url)
  await work(port)
  for (let beats = 0; beats < 10; beats++) await port.ping()
  port.close()
  return relay.downloaded
}

test("opening the last 50 turns and going on downloads none of the earlier ones", async () => {
  const earlier = Array(30).fill("noise 1 100000")
  const { conversationId, sessionId } = await stored([...earlier, ...Array(50).fill("hello")])
  const ways = [
    (port: FrameRuntimeClient) => Conversation.open(port, { conversationId }),
    (port: FrameRuntimeClient) => Conversation.attach(port, sessionId),
  ]
  for (const open of ways) {
    const bytes = await downloadOf(async (port) => {
      const chat = await open(port)
      await chat.prompt("more")
      expect(chat.snapshot()).toMatchObject({ turns: { length: 51 }, hasEarlier: true, earlierRemoved: false })
    })
    // Less than one of the earlier turns, beyond the 50.
    expect(bytes).toBeLessThan(150_000)
  }
})

test("output that was sent again and again is downloaded once, unless the policy is the application's own", async () => {
  const { conversationId, sessionId } = await stored(["first", "resend 300"])
  const small = [
    await downloadOf((port) => Conversation.open(port, { conversationId })),
    await downloadOf((port) => Conversation.watch(port, sessionId, { policy: policies.claude })),
    await downloadOf(async (port) => {
      const chat = await Conversation.open(port, { conversationId, turns: 1 })
      await chat.loadEarlier()
      expect(chat.snapshot().turns).toHaveLength(2)
    }),
  ]
  expect(Math.max(...small)).toBeLessThan(100_000)
  const policy = { toolContent: "append" } as const
  expect(await downloadOf((port) => Conversation.open(port, { conversationId, policy }))).toBeGreaterThan(3_000_000)
})

test("a large image is a link after open, and inline after watch or when that is asked for", async () => {
  const { conversationId, sessionId } = await stored(["image 300000; image 100"])
  const port = rig.connect()
  const blocksOf = (chat: Conversation) =>
    chat.snapshot().session.items.flatMap((item) => (item.kind === "assistant" ? item.content : []))
  const images = [300_000, 100].map((size) => ({ type: "image", mimeType: "image/png", data: "A".repeat(size) }))

  const chat = await Conversation.open(port, { conversationId })
  const shown = blocksOf(chat)
  expect(shown.map(isDeferred)).toEqual([true, false])
  expect(await Promise.all(shown.map((block) => (isDeferred(block) ? chat.fetchContent(block) : block)))).toEqual(
    images,
  )
  await expect(chat.fetchContent({ uri: "elsewhere" })).rejects.toThrow("uri")

  expect(blocksOf(await Conversation.open(port, { conversationId, maxInline: 50 })).every(isDeferred)).toBe(true)
  expect(blocksOf(await Conversation.open(port, { conversationId, maxInline: Infinity }))).toEqual(images)
  expect(blocksOf(await Conversation.watch(port, sessionId))).toEqual(images)
})

test("the snapshot tells that earlier turns were removed", async () => {
  const tight = await Rig.start({ flags: ["--max-session-history", "1MiB"] })
  onTestFinished(() => tight.dispose())
  const port = tight.connect()
  const { conversationId, sessionId } = await stored(["first", ...Array(12).fill("noise 10 16000")], port)
  await until(async () => (await port.conversationHistory({ conversationId, turns: 1 })).removed)
  for (const chat of [await Conversation.open(port, { conversationId }), await Conversation.watch(port, sessionId)]) {
    expect(chat.snapshot()).toMatchObject({ earlierRemoved: true, hasEarlier: false })
    expect(outline(chat.snapshot())[0]?.[0]).toBe("user: noise 10 16000")
  }
})

test("retention that overtakes loadEarlier leaves no hole, and takes no turn that is shown", async () => {
  const tight = await Rig.start({ flags: ["--max-session-history", "1MiB"] })
  onTestFinished(() => tight.dispose())
  const other = tight.connect()
  const { conversationId } = await stored(["first", "second"], other)
  const port = tight.connect()
  const chat = await Conversation.open(port, { conversationId, turns: 1 })

  const read = port.conversationHistory.bind(port)
  vi.spyOn(port, "conversationHistory").mockImplementationOnce(async (params) => {
    const page = await read(params)
    for (let count = 0; count < 12; count++) {
      const { turnId } = await other.conversationSend({ conversationId, prompt: "noise 10 16000" })
      await other.conversationTurn({ conversationId, turnId, wait: true })
    }
    await until(async () => (await other.conversationHistory({ conversationId, turns: 1 })).removed)
    return page
  })
  await chat.loadEarlier()
  await port.ping()
  const prompts = outline(chat.snapshot()).map(([prompt]) => prompt)
  expect(prompts).toEqual(["user: second", ...Array(12).fill("user: noise 10 16000")])
  expect(chat.snapshot()).toMatchObject({ earlierRemoved: true, hasEarlier: false })
})
