// A `ConversationList` shows what the runtime has, whatever other clients and the connection do.

import { ConversationList, type ConversationListOptions, type RuntimeFrame, WebSocketRuntimeClient } from "@alwith/api"
import { expect, onTestFinished, test } from "vitest"
import { Rig, until } from "../harness/index.ts"

/** Can lose events, and hold back responses so that events overtake them. */
class UnreliableClient extends WebSocketRuntimeClient {
  losing = false
  held: RuntimeFrame[] | null = null
  readonly types = new Set<string>()

  protected override receiveFrame(frame: RuntimeFrame): void {
    if ("type" in frame) this.types.add(frame.type)
    if ("type" in frame && this.losing) return
    if (!("type" in frame) && this.held) this.held.push(frame)
    else super.receiveFrame(frame)
  }

  recover(): void {
    const frames = this.held?.splice(0) ?? []
    if (this.losing) frames.push({ type: "lagged", dropped: 1 })
    this.held = null
    this.losing = false
    for (const frame of frames) this.receiveFrame(frame)
  }
}

async function setUp() {
  const rig = await Rig.start()
  onTestFinished(() => rig.dispose())
  const other = rig.connect()
  const port = new UnreliableClient(rig.url, rig.token)
  onTestFinished(() => port.close())
  async function make(title: string, labels = {}) {
    const { conversationId } = await other.conversationOpen({ launch: { engine: "v2", cwd: rig.dir }, labels })
    await other.conversationUpdate({ conversationId, title })
    return { conversationId }
  }
  async function open(options: ConversationListOptions) {
    const list = new ConversationList(port, options)
    await until(() => list.snapshot().loaded)
    const titles = () => list.snapshot().items.map(({ title }) => title)
    return {
      list,
      titles,
      shows: (...wanted: string[]) => expect.poll(() => titles().sort(), { timeout: 20_000 }).toEqual(wanted),
    }
  }
  return { rig, port, other, make, open }
}

test("it has the first page and all that need the user, and reads more on demand", async () => {
  const { other, make, open } = await setUp()
  const asking = await make("asking")
  await other.conversationSend({ ...asking, prompt: "ask" })
  await until(async () => (await other.conversationGet(asking)).state === "requires_action")
  for (const title of "abcde") await make(title)

  const { list, titles } = await open({ pageSize: 2 })
  const [first] = list.snapshot().items
  expect([titles(), list.snapshot().hasMore]).toEqual([["e", "d", "asking"], true])
  await Promise.all([list.loadMore(), list.loadMore(), list.loadMore()])
  expect([titles(), list.snapshot().hasMore]).toEqual([["e", "d", "c", "b", "a", "asking"], false])
  expect(list.snapshot().items[0]).toBe(first)
})

test("it follows turns, labels and deletions, and is sent no stream", async () => {
  const { port, other, make, open } = await setUp()
  const mine = { user: "ada" }
  const [a, b, c] = [await make("a", mine), await make("b", mine), await make("c")]
  const { list, titles, shows } = await open({ labels: mine })
  await other.conversationSend({ ...a, prompt: "hello" })
  await until(() => list.snapshot().items[0]?.unread)
  expect(titles()).toEqual(["a", "b"])
  expect([...port.types]).toEqual(["conversationChanged"])

  await other.conversationUpdate({ ...c, labels: mine })
  await other.conversationUpdate({ ...a, labels: { user: null } })
  await other.conversationDelete(b)
  await shows("c")
})

test("a page that events have overtaken brings back neither an old title nor a deleted conversation", async () => {
  const { port, other, make, open } = await setUp()
  const [a, b] = [await make("a"), await make("b"), await make("c"), await make("d")]
  const { list, titles } = await open({ pageSize: 2 })
  port.held = []
  const loading = list.loadMore()
  await until(() => port.held?.length)
  await other.conversationDelete(a)
  await other.conversationUpdate({ ...b, title: "renamed" })
  await until(() => titles().includes("renamed"))
  port.recover()
  await loading
  expect(titles().sort()).toEqual(["c", "d", "renamed"])
})

test("it catches up after lost events and after a restart, and tells what changed", async () => {
  const { rig, port, other, make, open } = await setUp()
  const [a, b] = [await make("a"), await make("b"), await make("c")]
  const { list, shows } = await open({ pageSize: 2 })
  await list.loadMore()
  const changes: string[] = []
  list.onChange(({ title }, before) => changes.push(`${before?.title} > ${title}`))

  port.losing = true
  await other.conversationDelete(b)
  await other.conversationUpdate({ ...a, title: "renamed" })
  await make("d")
  await port.ping()
  port.recover()
  await shows("c", "d", "renamed")
  expect(changes.sort()).toEqual(["a > renamed", "undefined > d"])

  await rig.restart()
  await other.conversationDelete(a)
  await make("e")
  await shows("c", "d", "e")
})

test("a list that cannot be read says why", async () => {
  const { rig } = await setUp()
  const list = new ConversationList(new WebSocketRuntimeClient(rig.url, "wrong"))
  await until(() => list.snapshot().error)
  expect(list.snapshot()).toMatchObject({ loaded: false, error: { message: expect.stringContaining("token") } })
})
