// The SDK and WorkBuddy on a server with real agents, with tokens from its command line.

import { join } from "node:path"
import { Conversation, ConversationList, type FrameRuntimeClient } from "@alwith/api"
import { beforeAll, expect, test } from "vitest"
import { button, composer, DIST, shows } from "../app/browser.ts"
import { CHINESE, inspect } from "../app/inspect.ts"
import { bearer, dial } from "../cli/editor.ts"
import { counted, GREETING, replyOf, stopProcess, until, untilSnapshot } from "../harness/index.ts"
import { connect, describeHost, HOME, SECRET, SERVER } from "./host.ts"

const openWith = (port: FrameRuntimeClient, engine: string) => Conversation.open(port, { launch: { engine } })

async function answerTo(chat: Conversation, prompt: string) {
  await (await chat.send(prompt)).result
  return replyOf(chat.snapshot())
}

describeHost("a server", (host) => {
  async function serve(name: string, address = "ws://127.0.0.1:0", ...more: string[]) {
    const dir = host.serverDirectory(name)
    const flags = ["--dir", dir, "--listen", address, "--ui", DIST, ...host.flags, ...more]
    const { child, line } = await host.spawn(SERVER, flags)
    const url: string = JSON.parse(line).url
    const token = (space: string, ...flags: string[]) => host.run(SERVER, "token", "--dir", dir, space, ...flags)
    return { child, dir, url, token, origin: url.replace("ws", "http") }
  }

  let server: Awaited<ReturnType<typeof serve>>
  beforeAll(async () => {
    host.env.ALWITH_SERVER_SECRET = SECRET
    server = await serve("first")
  })

  test("an ACP client runs a turn in its space, and needs a token with full access", async () => {
    const open = (token: string, engine = "demo") => dial(`${server.url}/acp?engine=${engine}`, bearer(token), HOME)
    await expect(open("wrong")).rejects.toThrow("401")
    await expect(open(server.token("editing", "--access", "watch"))).rejects.toThrow("403")
    const token = server.token("editing")
    await expect(open(token, "no%26such")).rejects.toThrow("unknown engine no&such")

    const { editor, socket, connectionId } = await open(token)
    expect(connectionId).toEqual(expect.any(String))
    const turn = editor.prompt(await editor.newSession(), "Hello")
    ;(await editor.question()).choose("allow_once")
    expect(await turn).toBe("end_turn")
    expect(editor.conversation).toContain("demo agent")
    socket.close()
    const port = connect(server.url, token)
    await until(async () => (await port.agents()).length === 0)
  })

  test("an ACP client's turn keeps its space running, until the client is back and has seen it end", async () => {
    const own = await serve("stopping", undefined, "--stop-after", "500ms")
    const open = (space: string) => dial(`${own.url}/acp?engine=demo`, bearer(own.token(space)), HOME)
    const running = () => {
      const spaces: { name: string; running: boolean }[] = JSON.parse(
        host.run(SERVER, "spaces", "list", "--dir", own.dir, "--json"),
      )
      return spaces.filter((space) => space.running).map((space) => space.name)
    }
    const first = await open("busy")
    const sessionId = await first.editor.newSession()
    const lost = first.editor.prompt(sessionId, "Hello").catch(() => "lost")
    await first.editor.question()
    first.socket.terminate()
    expect(await lost).toBe("lost")

    // A space that was left later has stopped, so the time of this one has passed too.
    ;(await open("idle")).socket.close()
    await until(() => !running().includes("idle"))
    expect(running()).toEqual(["busy"])

    const { editor, socket } = await open("busy")
    await editor.load(sessionId)
    ;(await editor.question()).choose("allow_always")
    expect(await editor.prompt(sessionId, "Again")).toBe("end_turn")
    socket.close()
    await until(() => running().length === 0)
  })

  test("tokens expire in mid-turn, and neither the sender nor a watcher misses anything", async () => {
    const short = (...flags: string[]) => server.token("renewing", "--expires", "4s", ...flags)
    const port = connect(server.url, () => short())
    const chat = await openWith(port, "claude")
    const { conversationId } = chat
    const watcher = connect(server.url, () => short("--access", "watch", "--conversation", conversationId))
    const watched = await Conversation.open(watcher, { conversationId })
    const turn = await chat.send("Count [slow]")
    await untilSnapshot(watched, (snapshot) => replyOf(snapshot).startsWith("0 1"))

    for (const client of [port, watcher]) {
      const states: unknown[] = []
      client.onConnectionChange((state) => states.push(state))
      await until(() => states.length >= 2 && client.connection.status === "connected")
      expect(states).toContainEqual({ status: "connected", resumed: true })
      expect(states).not.toContainEqual({ status: "connected", resumed: false })
    }
    const before = replyOf(watched.snapshot()).length
    await untilSnapshot(watched, (snapshot) => replyOf(snapshot).length > before)
    await chat.cancel()
    await turn.result
    await untilSnapshot(watched, ({ turnId }) => turnId === null)
    const reply = replyOf(chat.snapshot())
    expect(reply).toBe(counted(reply.trim().split(" ").length))
    await untilSnapshot(watched, (snapshot) => replyOf(snapshot) === reply)
  })

  test("Codex runs a command under its own sandbox, inside the space's", async () => {
    const chat = await openWith(connect(server.url, server.token("nested")), "codex")
    const command = "echo makes $((6 * 7)); touch written"
    const reply = await answerTo(chat, `[shell] [confined] [report] [with ${command}]`)
    expect(reply).toContain("makes 42")
    // The home is writable in the space, and only Codex's read-only mode forbids it.
    expect(reply).toMatch(/written.*Read-only file system/)
  })

  test("a space moves to another server, and its agents still know their conversations", async () => {
    const port = connect(server.url, server.token("moving"))
    const ids = await Promise.all(
      ["claude", "codex"].map(async (engine) => {
        const chat = await openWith(port, engine)
        expect(await answerTo(chat, "Remember the heron")).toBe(GREETING)
        return chat.conversationId
      }),
    )
    port.close()
    const archive = join(host.dir, "archive")
    host.run(SERVER, "spaces", "stop", "--dir", server.dir, "moving")
    host.run(SERVER, "spaces", "export", "--dir", server.dir, "moving", archive)
    const second = await serve("second")
    host.run(SERVER, "spaces", "import", "--dir", second.dir, "moving", archive)

    const moved = connect(second.url, second.token("moving"))
    const recall = async (conversationId: string) => {
      const chat = await Conversation.open(moved, { conversationId })
      expect(chat.snapshot().cwd).toBe(HOME)
      return answerTo(chat, "What came first? [recall]")
    }
    expect(await Promise.all(ids.map(recall))).toEqual(ids.map(() => "You first said: Remember the heron"))
  })

  test("a token for watching lists and shows conversations, and changes nothing", async () => {
    const chat = await openWith(connect(server.url, server.token("watched")), "claude")
    const { conversationId } = chat
    await answerTo(chat, "Hello")
    await chat.stop()
    const token = server.token("watched", "--access", "watch")
    const port = connect(server.url, token)
    expect(await port.access()).toEqual({ level: "watch" })
    const list = new ConversationList(port)
    const watched = await Conversation.open(port, { conversationId })
    expect(watched.snapshot()).toMatchObject({ readOnly: true, error: null })
    expect(replyOf(watched.snapshot())).toBe(GREETING)
    await expect(watched.send("Me too")).rejects.toMatchObject({ data: { reason: "forbidden" } })
    await chat.setTitle("Greetings")
    await until(() => list.snapshot().items[0]?.title === "Greetings")

    const page = await host.blank()
    await page.goto(`${server.origin}/#token=${token}`)
    await page.getByText("Choose a conversation").waitFor()
    await inspect(page, "watch-start")
    await page.getByRole("searchbox").fill("hello")
    await page.getByRole("navigation", { name: "Search results" }).getByRole("link").click()
    await shows(page, GREETING)
    await inspect(page, "watch-conversation")
    const offers = [composer(page), button(page, /Conversation menu|Undo|Edit|Take over/), page.getByText("New conv")]
    for (const offer of offers) expect(await offer.count()).toBe(0)
    expect(chat.snapshot()).toMatchObject({ unread: true, state: "asleep" })
  })

  test("WorkBuddy keeps a token in its tab, and says when it has expired or the server cannot serve", async () => {
    const own = await serve("failing")
    const page = await host.blank()
    await page.goto(`${own.origin}/#token=${own.token("one")}`)
    await composer(page).fill("half a thought")
    const next = await page.context().newPage()
    await next.goto(own.origin)
    await next.getByLabel("Token").fill(own.token("two"))
    await button(next, "Connect").click()
    expect(await composer(next).inputValue()).toBe("")
    await next.goto(`${own.origin}/#token=${own.token("two", "--expires", "2s")}`)
    await next.getByRole("heading", { name: "This link has expired" }).waitFor()
    await inspect(next, "expired")

    // The server comes back with no room for the space of the page that is open.
    await stopProcess(own.child)
    host.run(SERVER, "spaces", "delete", "--dir", own.dir, "one")
    await serve("failing", own.url, "--max-spaces", "1")
    await page.getByRole("status").getByText("The server says: the server is full").waitFor()
    await inspect(page, "unavailable")
    const chinese = await host.blank(CHINESE)
    await chinese.goto(`${own.origin}/#token=${own.token("one")}`)
    await chinese.getByRole("alert").getByText("服务器提示：the server is full").waitFor()
    await inspect(chinese, "unavailable-first")

    host.run(SERVER, "spaces", "delete", "--dir", own.dir, "two")
    await page.getByText("Reconnecting").waitFor({ state: "detached" })
    expect(await composer(page).inputValue()).toBe("half a thought")
    await chinese.locator(".composer").waitFor()
  })
})
