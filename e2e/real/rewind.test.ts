// Changes and rewinds with real agents: what their edit tools and their shells did, and what they know afterwards.

import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { git, makeRepository, Rig } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig.dispose())

test.each(["claude", "codex"])(
  "%s's edit and command are one turn's changes, and can be taken back",
  async (engine) => {
    const cwd = makeRepository(rig.folder(), { "README.md": "A project\n" })
    const chat = await Conversation.open(rig.connect(), { launch: { engine, cwd }, rules: [{ then: "allow" }] })
    const run = async (prompt: string) => (await chat.send(prompt)).result
    const contents = () =>
      ["hello.txt", "notes.txt"]
        .map((name) => join(cwd, name))
        .map((file) => existsSync(file) && readFileSync(file, "utf8"))

    await run("Remember the pineapple")
    const { turnId, files } = await run("Forget the banana [both]")
    expect(files).toEqual(["hello.txt", "notes.txt"].map((path) => ({ path, status: "added", added: 1, removed: 0 })))
    const drawn = chat.snapshot().turns.at(-1)
    expect(drawn).toMatchObject({ turnId, files })
    expect(drawn?.entries.flatMap((entry) => (entry.kind === "tool" ? [entry.toolKind] : []))).toEqual([
      "edit",
      "execute",
    ])
    expect((await chat.diff("hello.txt", turnId)).patch).toContain("+hello\n")

    await chat.rewind(turnId)
    expect(contents()).toEqual([false, false])
    expect(git(cwd, "status", "--short")).toBe("")
    // A new session's first message is the transcript, which is all that it knows.
    const { text: afterRewind } = await run("[recall]")
    expect(afterRewind).toContain("pineapple")
    expect(afterRewind).not.toContain("banana")

    await chat.undoRewind()
    expect(contents()).toEqual(["hello\n", "written by the mock\n"])
    const { text: afterUndo } = await run("[recall]")
    expect(afterUndo).toMatch(/pineapple.*banana/s)

    const reloaded = await Conversation.open(rig.connect(), { conversationId: chat.conversationId })
    for (const { turns, carried } of [chat.snapshot(), reloaded.snapshot()]) {
      expect(turns.map(({ files, messagesUndone }) => [files?.length, messagesUndone])).toEqual(
        [0, 2, 0, 0].map((count) => [count, false]),
      )
      expect(carried).toBeNull()
    }
    await chat.stop()
  },
)
