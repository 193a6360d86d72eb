// Each real agent as a `Conversation` shows it.

import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import {
  Conversation,
  type ConversationSnapshot,
  isDiffEntry,
  readDiff,
  type ToolContent,
  type ToolEntry,
  terminalOf,
  textOf,
} from "@alwith/api"
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest"
import {
  choose,
  expectAllFormsAlike,
  GREETING,
  outline,
  REAL_ENGINES,
  Rig,
  replyOf,
  untilSnapshot,
} from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterEach(() => expectAllFormsAlike(rig))
afterAll(() => rig.dispose())

const toolsOf = ({ turns }: ConversationSnapshot) =>
  (turns.at(-1)?.entries ?? []).filter((entry): entry is ToolEntry => entry.kind === "tool")

describe.each(REAL_ENGINES)("%s", (engine) => {
  let cwd: string
  let chat: Conversation
  const prompts: string[] = []

  function prompt(text: string) {
    prompts.push(text)
    return chat.prompt(text)
  }

  /** Answers the next permission request, and gives the content that it showed. */
  async function answer(kind: string): Promise<ToolContent[]> {
    const { key, params } = await untilSnapshot(chat, ({ pending }) => pending[0])
    await chat.answer(key, choose(params, kind))
    return Object(params).subject?.toolCall?.content ?? []
  }

  beforeAll(async () => {
    cwd = rig.folder()
    chat = await Conversation.start(rig.connect(), { engine, cwd })
  })
  afterAll(async () => {
    await chat.stop()
    chat.close()
  })

  test("shows the prompt once, from the moment it is sent", async () => {
    const counts = new Set<number>()
    const unsubscribe = chat.subscribe(({ session, waiting }) => {
      counts.add(waiting.length + session.items.filter(({ kind }) => kind === "user").length)
    })
    counts.clear()
    await prompt("我叫小明")
    unsubscribe()
    expect([...counts]).toEqual([1])
    expect(outline(chat.snapshot())).toEqual([["user: 我叫小明", `assistant: ${GREETING}`]])
  })

  test("shows a denied command as one that did not complete", async () => {
    await Promise.all([prompt("[shell]"), answer("reject_once")])
    expect(toolsOf(chat.snapshot()).map(({ status }) => status)).toEqual([
      expect.stringMatching(/^(failed|cancelled)$/),
    ])
  })

  test("shows an edit as a diff", async () => {
    const [, proposed] = await Promise.all([prompt("[edit]"), answer("allow_once")])
    const tools = toolsOf(chat.snapshot())
    expect(tools.map(({ status }) => status)).toEqual(["completed"])
    // opencode sends its diff only with the question.
    const diffs = (engine === "opencode" ? proposed : tools[0]?.content)?.flatMap((part) =>
      isDiffEntry(part) ? readDiff(part) : [],
    )
    expect(diffs).toMatchObject([
      {
        changes: [{ path: expect.stringMatching(/notes\.txt$/) }],
        patch: expect.stringContaining("\n+written by the mock\n"),
      },
    ])
    expect(readFileSync(join(cwd, "notes.txt"), "utf8")).toBe("written by the mock\n")
  })

  test("shows a command's output, the same to one who joins in mid-stream", async () => {
    const gate = join(rig.folder(), "gate")
    const turn = prompt(`[shell] [until ${gate}]`)
    await untilSnapshot(chat, (snapshot) => replyOf(snapshot).includes("3 "))
    const second = await Conversation.watch(rig.connect(), chat.sessionId)
    const joinedAt = replyOf(second.snapshot()).length
    await untilSnapshot(second, (snapshot) => replyOf(snapshot).length > joinedAt)
    writeFileSync(gate, "")
    await Promise.all([turn, answer("allow_once")])
    await untilSnapshot(second, ({ session }) => session.state === "idle")

    for (const snapshot of [chat.snapshot(), second.snapshot()]) {
      const tools = toolsOf(snapshot)
      expect(tools.map(({ status }) => status)).toEqual(["completed"])
      const [tool] = tools as [ToolEntry]
      const output = terminalOf(tool, snapshot.session.terminals)?.output ?? JSON.stringify(tool.content)
      expect(output).toMatch(/(?<!echo )printed by the mock/)
      expect(snapshot.turns.map((each) => textOf(each.prompt?.content ?? []))).toEqual(prompts)
      expect(snapshot.pending).toEqual([])
    }
    expect(outline(second.snapshot())).toEqual(outline(chat.snapshot()))
    expect(second.snapshot().session.terminals).toEqual(chat.snapshot().session.terminals)
    second.close()
  })

  test("starts a stopped agent again, and shows each message once", async () => {
    await chat.stop()
    await prompt("[recall]")
    expect(replyOf(chat.snapshot())).toBe("You first said: 我叫小明")
    expect(chat.snapshot().turns.map((each) => textOf(each.prompt?.content ?? []))).toEqual(prompts)
  })
})

test("switchEngine carries the conversation through all four agents", async () => {
  const port = rig.connect()
  const chat = await Conversation.start(port, { engine: "codex", cwd: rig.folder() })
  await chat.prompt("我叫小明")
  for (const engine of ["claude", "gemini", "opencode", "codex"]) {
    await chat.switchEngine({ engine })
    await chat.prompt("[recall]")
    const snapshot = chat.snapshot()
    expect(replyOf(snapshot), engine).toMatch(/^You first said: /)
    expect(replyOf(snapshot), engine).toContain(`User: 我叫小明\n\nAgent: ${GREETING}`)
    expect(snapshot.turns.map((each) => textOf(each.prompt?.content ?? []))).toEqual(["[recall]"])
    expect((await port.agents()).map(({ agentId }) => agentId)).toEqual([snapshot.agentId])
  }
  await chat.stop()
})
