// What a `Conversation` shows of its folder and does to it: changes, rewinds, worktrees, commits and finding files.

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Conversation, type ConversationTurn, pathsOf, reasonOf, resend, textOf } from "@alwith/api"
import { type AgentScript, startTestRuntime } from "@alwith/api/testing"
import { expect, onTestFinished, test, vi } from "vitest"
import { BINARY, git, makeRepository, Rig, untilSnapshot } from "../harness/index.ts"
import { DeafClient } from "./deaf-client.ts"

/** `NAME=TEXT` writes a file and `-NAME` removes one. It answers with all that its session has been told. */
const writer: AgentScript = ({ content, prompt, history, write, remove, fail }) => {
  const own = content.findLast((block) => block.type === "text")?.text ?? ""
  for (const word of own.split(" ")) {
    const [path = "", text] = word.split("=")
    if (text !== undefined) write(path, `${text}\n`)
    else if (word.startsWith("-")) remove(word.slice(1))
    else if (word === "fail") fail("overloaded")
  }
  return [...history, prompt].join(" | ")
}

async function start(script = writer) {
  const runtime = await startTestRuntime({ binary: BINARY, agents: { writer: script, other: script } })
  onTestFinished(runtime.close)
  const read = (path: string) => readFileSync(join(runtime.cwd, path), "utf8")
  const open = (options = {}) => Conversation.open(runtime.connect(), { key: "k", launch: runtime.launch, ...options })
  return { runtime, cwd: runtime.cwd, read, open }
}

/** Runs a turn whose id is its prompt. */
const run = async (chat: Conversation, prompt: string) => (await chat.send(prompt, { id: prompt })).result

/** Such as `a=1 → a=1: a (files undone)`: the prompt that is drawn, the runtime's id, its files and its marks. */
function line({ prompt, turnId, files, filesUndone, messagesUndone }: ConversationTurn): string {
  const marks = `${filesUndone ? " (files undone)" : ""}${messagesUndone ? " (forgotten)" : ""}`
  return `${textOf(prompt?.content ?? [])} → ${turnId}: ${files?.map(({ path }) => path)}${marks}`
}
const linesOf = (chat: Conversation) => chat.snapshot().turns.map(line)

test("a turn's files show live, in a second window and after a reload, and each has a diff", async () => {
  const { open, cwd } = await start()
  writeFileSync(join(cwd, "old"), "old\n")
  const [chat, second] = [await open(), await open()]
  const { files } = await run(chat, "src/文件=1 -old")
  expect(files).toEqual([
    { path: "old", status: "deleted", added: 0, removed: 1 },
    { path: "src/文件", status: "added", added: 1, removed: 0 },
  ])
  const [first] = chat.snapshot().turns
  expect(first).toMatchObject({ turnId: "src/文件=1 -old", state: "completed", files, moreFiles: 0, filesNote: null })
  await run(chat, "src/文件=2 fail")
  expect(chat.snapshot().turns[0]).toBe(first)
  expect(chat.snapshot().turns[1]).toMatchObject({ state: "failed", files: [{ status: "modified" }] })
  await expect.poll(() => linesOf(second)).toEqual(linesOf(chat))
  expect(linesOf(await open())).toEqual(linesOf(chat))

  expect((await chat.changes()).files).toEqual(files)
  expect((await chat.diff("src/文件", "src/文件=2 fail")).patch).toContain("-1\n+2\n")
  expect(await chat.diff("elsewhere").catch(reasonOf)).toBe("no_file")
  expect(chat.snapshot().error).toBeNull()
})

test("a rewind marks its turns in every window, and goes on in a session that looks like no switch", async () => {
  const { open, cwd, read } = await start()
  const [chat, second] = [await open(), await open()]
  for (const prompt of ["a=1", "a=2", "b=3"]) await run(chat, prompt)
  const { rewindId, turnIds } = await chat.rewind("a=2")
  expect(turnIds).toEqual(["a=2", "b=3"])
  expect([readdirSync(cwd), read("a")]).toEqual([["a"], "1\n"])
  const rewound = ["a=1 → a=1: a", "a=2 → a=2: a (files undone) (forgotten)", "b=3 → b=3: b (files undone) (forgotten)"]
  expect(linesOf(chat)).toEqual(rewound)
  expect(chat.snapshot().rewind).toMatchObject({ rewindId, turnId: "a=2" })

  const carried = new Set<string | null>()
  chat.subscribe((snapshot) => carried.add(snapshot.carried))
  const { text } = await run(chat, "c=4")
  expect(text).toContain("a=1")
  expect(text).not.toMatch(/a=2|b=3/)
  expect([...carried]).toEqual([null])
  for (const each of [chat, second, await open()]) {
    await expect.poll(() => linesOf(each)).toEqual([...rewound, "c=4 → c=4: c"])
    expect(each.snapshot()).toMatchObject({ carried: null, sessions: { length: 2 } })
  }

  await chat.switchEngine({ engine: "other" })
  await untilSnapshot(chat, ({ carried }) => carried?.includes("c=4"))
})

test("undoing a rewind brings back the files and the session, with no turn shown twice", async () => {
  const { open, read } = await start()
  const chat = await open()
  for (const prompt of ["a=1", "a=2"]) await run(chat, prompt)
  const [before, { sessionId }] = [linesOf(chat), chat]
  await chat.rewind("a=1")
  const reloaded = await open()
  expect((await reloaded.undoRewind()).turnIds).toEqual(["a=1", "a=2"])
  expect(read("a")).toBe("2\n")
  expect(linesOf(reloaded)).toEqual(before)
  expect((await run(reloaded, "a=3")).text).toBe("a=1 | a=2 | a=3")
  for (const each of [chat, reloaded]) {
    await expect.poll(() => linesOf(each)).toEqual([...before, "a=3 → a=3: a"])
    expect(each.snapshot()).toMatchObject({ sessionId, rewind: null, sessions: { length: 1 } })
  }
  expect(await chat.undoRewind().catch(reasonOf)).toBe("no_rewind")
})

test("a rewind names the files that the user has changed, and with force loses nothing", async () => {
  const { open, cwd, read } = await start()
  const chat = await open()
  await run(chat, "a=1 b=1")
  writeFileSync(join(cwd, "b"), "mine")
  const refusal = await chat.rewind("a=1 b=1").catch((error) => error)
  expect([reasonOf(refusal), pathsOf(refusal), chat.snapshot().error]).toEqual(["files_changed", ["b"], refusal])
  expect(pathsOf(new Error("another"))).toEqual([])

  await chat.rewind("a=1 b=1", { force: true, messages: false })
  expect([readdirSync(cwd), linesOf(chat)]).toEqual([[], ["a=1 b=1 → a=1 b=1: a,b (files undone)"]])
  await chat.undoRewind()
  expect(read("b")).toBe("mine")
})

test("a window that has lost its events shows what happened meanwhile", async () => {
  const { runtime, open } = await start()
  const chat = await open()
  await run(chat, "a=1")
  const port = new DeafClient(runtime.url, runtime.token)
  onTestFinished(() => port.close())
  const window = await Conversation.open(port, { key: "k" })
  port.isDeaf = true
  await chat.rewind("a=1")
  await run(chat, "b=2")
  await port.ping()
  port.hearAgain()
  await expect.poll(() => linesOf(window)).toEqual(["a=1 → a=1: a (files undone) (forgotten)", "b=2 → b=2: b"])
})

test.each(["v1", "v2"])(
  "on %s, earlier pages get their ids, and only the turns that are shown are read",
  async (engine) => {
    const rig = await Rig.start()
    onTestFinished(() => rig.dispose())
    const launch = { engine, cwd: rig.folder() }
    const live = await Conversation.open(rig.connect(), { launch, checkpoints: false })
    const { conversationId } = live
    const ids = Array.from({ length: 160 }, (_, at) => `t${at}`)
    for (const id of ids) {
      await live.send(id, { id })
      if (id !== "t150") continue
      // Neither a turn that the agent refuses nor one that is taken back may shift the others.
      const gate = join(launch.cwd, "gate")
      for (const prompt of ["refuse", `wait ${gate}`, "never"]) await live.send(prompt, { id: prompt })
      expect(await live.withdrawTurn("never")).toBe(true)
      writeFileSync(gate, "")
    }
    await live.turn("t159").result

    const port = rig.connect()
    const pages = vi.spyOn(port, "conversationTurns")
    const chat = await Conversation.open(port, { conversationId, turns: 5 })
    const counts = await Promise.all(pages.mock.results.map(async ({ value }) => (await value).items.length))
    // Two pages of 20, and the one turn that has failed.
    expect(counts.reduce((sum, count) => sum + count)).toBeLessThanOrEqual(41)

    const pairsOf = ({ snapshot }: Conversation) =>
      snapshot().turns.flatMap(({ prompt, turnId }) => {
        const text = textOf(prompt?.content ?? [])
        return /^t\d/.test(text) ? [[text, turnId]] : []
      })
    await chat.loadEarlier(30)
    expect(pairsOf(chat)).toEqual(ids.slice(127).map((id) => [id, id]))
    expect(await chat.loadTurn("t100")).toMatchObject({ turnId: "t100", prompt: { content: [{ text: "t100" }] } })
    expect(chat.snapshot().hasEarlier).toBe(true)
    expect(await chat.loadTurn("nowhere").catch(reasonOf)).toBe("no_turn")
    await chat.loadTurn("t0")
    for (const each of [chat, live]) expect(pairsOf(each)).toEqual(ids.map((id) => [id, id]))
  },
)

test("start and attach take no checkpoints, and switch none off", async () => {
  const { runtime, open } = await start()
  const started = await Conversation.start(runtime.port, runtime.launch)
  await started.prompt("a=1")
  const [turn] = (await runtime.port.conversationTurns({ conversationId: started.conversationId })).items
  expect([started.snapshot().checkpoints, turn?.files]).toEqual([false, null])

  const chat = await open()
  await run(chat, "b=1")
  await chat.stop()
  const attached = await Conversation.attach(runtime.port, chat.sessionId, { launch: runtime.launch })
  await attached.prompt("c=1")
  await expect.poll(() => chat.snapshot().turns[1]?.files).toMatchObject([{ path: "c" }])
})

test("conversations in worktrees see only their own files, and uncommitted work is not deleted unasked", async () => {
  const { open, cwd } = await start()
  makeRepository(cwd, { shared: "shared\n" })
  const names = ["a", "b", "c", "d"]
  const chats = await Promise.all(names.map((key) => open({ key, worktree: key === "a" ? { base: "main" } : true })))
  const results = await Promise.all(chats.map((chat, at) => run(chat, `${names[at]}=1`)))
  expect(results.map(({ filesNote }) => filesNote)).toEqual([null, null, null, null])
  const folders = chats.map((chat) => chat.snapshot().cwd)
  expect(folders.map((folder) => readdirSync(folder).sort())).toEqual(names.map((name) => [".git", name, "shared"]))
  expect(git(cwd, "status", "--short")).toBe("")

  const [kept, dropped] = chats as [Conversation, Conversation]
  const { worktree } = kept.snapshot()
  expect((await open({ key: "a", worktree: true })).snapshot()).toMatchObject({ worktree, cwd: worktree?.path })
  const refusal = await kept.delete().catch((error) => error)
  expect([reasonOf(refusal), pathsOf(refusal)]).toEqual(["uncommitted_work", ["a"]])
  const { commit, branch, paths } = await kept.commit("Add a")
  expect([branch, paths]).toEqual([worktree?.branch, ["a"]])
  await kept.delete()
  await dropped.delete({ force: true })
  expect(folders.map(existsSync)).toEqual([false, false, true, true])
  expect(git(cwd, "rev-parse", branch ?? "")).toBe(commit)
})

test("a file that was found goes into a prompt as it is", async () => {
  const { runtime, open, cwd } = await start(({ content }) => JSON.stringify(content[1]))
  makeRepository(cwd, { "src/main menu.ts": "", "src/other.ts": "", ".gitignore": "dist", "dist/main menu.js": "" })
  const chat = await open()
  const { items, complete } = await chat.findFiles("mnmenu")
  expect([items.map(({ name }) => name), complete]).toEqual([["src/main menu.ts"], true])
  const { text } = await (await chat.send([{ type: "text", text: "Read" }, ...items])).result
  expect(JSON.parse(text).type).toBe("resource_link")
  expect(fileURLToPath(JSON.parse(text).uri)).toBe(join(cwd, "src/main menu.ts"))

  expect((await runtime.port.findFiles({ cwd, query: "src", limit: 1 })).items).toHaveLength(1)
  const listing = await runtime.port.folders({ path: cwd })
  expect(listing).toMatchObject({
    repository: true,
    items: expect.arrayContaining([{ name: "src", path: join(cwd, "src") }]),
  })
})

test("a script cannot write beside its agent's folder", async () => {
  const runtime = await startTestRuntime({ binary: BINARY, agents: { writer } })
  const chat = await Conversation.open(runtime.port, { launch: runtime.launch })
  expect((await run(chat, "../beside=1")).state).toBe("failed")
  expect(existsSync(join(runtime.cwd, "../beside"))).toBe(false)
  await expect(runtime.close()).rejects.toThrow("does not lie in the agent's folder")
})

test("resend puts an edited prompt in a turn's place once, and undoes nothing if it is refused", async () => {
  const { open, read } = await start()
  const image = { type: "image" as const, mimeType: "image/png", data: "A".repeat(4000) }
  const first = await open()
  await (await first.send([image, { type: "text", text: "a=1" }], { id: "one" })).result
  const chat = await open({ maxInline: 1024 })
  const [link] = chat.snapshot().turns[0]?.prompt?.content ?? []
  expect(link?.type).toBe("resource_link")
  const content = [link as typeof image, { type: "text" as const, text: "a=2" }]

  await expect(resend(chat, "none")).rejects.toSatisfy((error) => reasonOf(error) === "no_turn")
  await expect(resend(chat, "one", { content, timeoutMs: -1 })).rejects.toThrow()
  expect([read("a"), chat.snapshot().rewind]).toEqual(["1\n", null])

  await chat.rewind("one")
  for (const _ of [1, 2]) await (await resend(chat, "one", { content, id: "two" })).result
  const { turns } = (await open()).snapshot()
  expect(turns.map(({ turnId, messagesUndone }) => [turnId, messagesUndone])).toEqual([
    ["one", true],
    ["two", false],
  ])
  expect(turns[1]?.prompt?.content).toEqual([image, content[1]])
  expect(read("a")).toBe("2\n")
})
