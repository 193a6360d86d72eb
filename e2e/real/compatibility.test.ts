// The suite that every real agent passes, and the table of docs/compatibility.md. Each agent starts twice.

import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Conversation, type WebSocketRuntimeClient } from "@alwith/api"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import {
  choose,
  expectFormsAlike,
  GREETING,
  MORE_AGENTS,
  outline,
  REAL_ENGINES,
  Rig,
  replyOf,
  until,
  untilSnapshot,
} from "../harness/index.ts"
import { documented, offeredIn } from "./compatibility-table.ts"

/** Those for which `cargo xtask test` found no Node or Python, as it has said. */
const SKIPPED = process.env.ALWITH_TEST_SKIPPED_AGENTS?.split(",") ?? []
const ENGINES = [...REAL_ENGINES, ...MORE_AGENTS]
/** Some agents list a login that needs a terminal only to a client that says it has one. */
const TERMINAL_LOGINS = { auth: { terminal: true }, _meta: { "terminal-auth": true } }
const FIRST_PROMPT = "你好，我叫小明"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig.dispose())

test("the table has a row for each engine", () => {
  expect([...documented.keys()].sort()).toEqual(ENGINES.toSorted())
})

for (const engine of ENGINES) {
  describe.skipIf(SKIPPED.includes(engine))(engine, () => {
    const row = documented.get(engine)
    let cwd: string
    let port: WebSocketRuntimeClient
    let chat: Conversation
    let handshake: unknown
    const run = async (prompt: string, id?: string) => (await chat.send(prompt, { id })).result
    const lastTurn = () => outline(chat.snapshot()).at(-1) ?? []

    /** Has the model call for a command, and answers the question with the option of this kind. */
    async function runCommand(kind: string) {
      const turn = await chat.send("[shell]")
      const question = await untilSnapshot(chat, ({ pending }) => pending[0])
      await chat.answer(question.key, choose(question.params, kind))
      const result = await turn.result
      expect(question).toMatchObject({
        toolKind: "execute",
        command: expect.stringContaining("echo hello > hello.txt"),
      })
      expect(result.answers).toHaveLength(1)
      // Once the question is gone, the tool must still say what it was about.
      const tool = chat.snapshot().session.items.findLast((item) => item.kind === "tool")
      expect(JSON.stringify([tool?.title, tool?.rawInput])).toContain("echo hello > hello.txt")
      return result
    }

    beforeAll(async () => {
      if (!rig.engines[engine]) throw new Error(`${engine} is not installed; run cargo xtask test e2e`)
      cwd = rig.folder()
      port = rig.connect()
      const watcher = rig.connect()
      await watcher.onWire(({ outbound, lines }) => {
        for (const { result } of outbound ? [] : lines.map((line) => JSON.parse(line))) {
          if (result?.protocolVersion) handshake = result
        }
      })
      chat = await Conversation.open(port, { key: engine, launch: { engine, cwd }, capabilities: TERMINAL_LOGINS })
      await chat.wake()
      await until(() => handshake).finally(() => watcher.close())
    })
    afterAll(() => chat?.stop())

    test("streams Chinese text, and shows the prompt once", async () => {
      let chunks = 0
      const unsubscribe = await port.onAcpNotification(({ params }) => {
        if (Object(params).update?.sessionUpdate === "agent_message_chunk") chunks++
      })
      const result = await run(FIRST_PROMPT, "first").finally(unsubscribe)
      expect(result).toMatchObject({ stopReason: "end_turn", text: GREETING })
      expect(chunks).toBeGreaterThan(1)
      expect(outline(chat.snapshot())).toEqual([[`user: ${FIRST_PROMPT}`, `assistant: ${GREETING}`]])
      const later = await Conversation.open(rig.connect(), { key: engine })
      expect(await later.turn("first").result).toEqual(result)
      later.close()
    })

    test("offers what the table says", () => {
      expect(row).toMatchObject(offeredIn(handshake))
    })

    test("does not run a command that is denied", async () => {
      const { stopReason, text } = await runCommand("reject_once")
      expect(existsSync(join(cwd, "hello.txt"))).toBe(false)
      expect(lastTurn()).toContainEqual(expect.stringMatching(/^tool: (denied|failed|cancelled)$/))
      expect(stopReason).toBe(row?.Denial === "cancels" ? "cancelled" : "end_turn")
      expect(text.includes("The tool has answered.")).toBe(row?.Denial === "goes on")
    })

    test("runs a command that is allowed", async () => {
      expect((await runCommand("allow_once")).stopReason).toBe("end_turn")
      expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
      expect(lastTurn()).toEqual([
        "user: [shell]",
        "assistant: Calling a tool.",
        "tool: completed",
        "assistant: The tool has answered.",
      ])
    })

    test("is cancelled in mid-stream, and takes the next prompt", async () => {
      const slow = await chat.send("[slow]")
      await untilSnapshot(chat, (snapshot) => replyOf(snapshot).startsWith("0 "))
      await chat.cancel()
      expect((await slow.result).stopReason).toBe("cancelled")
      expect(await run("again")).toMatchObject({ stopReason: "end_turn", text: GREETING })
    })

    test("reports a failure of the model", async () => {
      const { state, error, text } = await run("[fail]")
      const cause = expect.stringContaining("mock: scripted failure")
      if (row?.["Model error"] === "text") expect([state, text]).toEqual(["completed", cause])
      else expect([state, JSON.stringify(error)]).toEqual(["failed", cause])
    })

    test("knows the conversation in a new process, and shows it as it was", async () => {
      const { turns, conversationId } = chat.snapshot()
      await chat.stop()
      expect(await port.agents()).toEqual([])
      expect((await run("[recall]")).text).toBe(`You first said: ${FIRST_PROMPT}`)
      expect(chat.snapshot().turns.slice(0, -1)).toEqual(turns)
      await expectFormsAlike(rig.connect(), String(conversationId))
    })
  })
}
