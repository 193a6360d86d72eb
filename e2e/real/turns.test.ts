// Each real agent's turns, through the runtime and the plain client.

import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import type { WebSocketRuntimeClient } from "@alwith/api"
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { choose, expectAllFormsAlike, GREETING, pidOf, REAL_ENGINES, Rig, turnOf, until } from "../harness/index.ts"

let rig: Rig
let port: WebSocketRuntimeClient
beforeAll(async () => {
  rig = await Rig.start({ real: true })
  port = rig.connect()
})
afterEach(() => expectAllFormsAlike(rig))
afterAll(() => rig.dispose())

describe.each(REAL_ENGINES)("%s", (engine) => {
  let cwd: string
  let sessionId: string
  const turn = (prompt: string) => turnOf(port, engine, sessionId, prompt)

  /** Answers each permission request of this test with the option of this kind, and lists them. */
  async function answerWith(kind: string): Promise<string[]> {
    const methods: string[] = []
    const unsubscribe = await port.onAcpAgentRequest(({ agentId, id, method, params }) => {
      methods.push(method)
      void port.acpRespond(agentId, id, { outcome: { outcome: "selected", optionId: choose(params, kind) } })
    })
    onTestFinished(unsubscribe)
    return methods
  }

  beforeAll(async () => {
    cwd = rig.folder()
    await port.start(engine, { engine, cwd })
    sessionId = (await port.sessionNew(engine, cwd)).sessionId
  })
  afterAll(() => port.stop(engine))

  test("agrees on its version of ACP", async () => {
    const { protocolVersion } = await port.initialize(engine)
    expect(protocolVersion).toBe(["codex", "claude"].includes(engine) ? 2 : 1)
  })

  test("streams Chinese text", async () => {
    const { stopReason, said, chunks } = await turn("你好，我叫小明")
    expect({ stopReason, said }).toEqual({ stopReason: "end_turn", said: GREETING })
    expect(chunks.length).toBeGreaterThan(1)
  })

  test("does not run a command that is denied", async () => {
    const asked = await answerWith("reject_once")
    const { stopReason } = await turn("[shell]")
    expect(stopReason).toBe(engine.startsWith("codex") ? "cancelled" : "end_turn")
    expect(asked).toEqual(["session/request_permission"])
    expect(existsSync(join(cwd, "hello.txt"))).toBe(false)
  })

  test("runs a command that is allowed", async () => {
    const asked = await answerWith("allow_once")
    const { stopReason, said } = await turn("[shell]")
    expect(stopReason).toBe("end_turn")
    expect(said).toContain("The tool has answered.")
    expect(asked).toEqual(["session/request_permission"])
    expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  })

  test("is cancelled in mid-stream, and takes the next prompt", async () => {
    let streaming = false
    onTestFinished(
      await port.onAcpNotification(({ params }) => {
        streaming ||= Object(params).update?.sessionUpdate === "agent_message_chunk"
      }),
    )
    const slow = turn("[slow]")
    await until(() => streaming)
    await port.cancel(engine, sessionId)
    expect((await slow).stopReason).toBe("cancelled")
    expect(await turn("again")).toMatchObject({ stopReason: "end_turn", said: GREETING })
  })

  test("knows the conversation in a new process", async () => {
    const former = await pidOf(port, engine)
    await port.stop(engine)
    await port.start(engine, { engine, cwd })
    await port.sessionResume(engine, sessionId, cwd)
    expect(await pidOf(port, engine)).not.toBe(former)
    expect((await turn("[recall]")).said).toBe("You first said: 你好，我叫小明")
  })

  test("reports a failure of the model", async () => {
    const { stopReason, error, said } = await turn("[fail]")
    // Over v1, Codex reports it only as the text of an ordinary turn.
    if (engine === "codex-v1") expect([stopReason, said]).toEqual(["end_turn", expect.stringContaining("mock")])
    else expect([stopReason, JSON.stringify(error)]).toEqual(["error", expect.stringContaining("mock")])
  })
})
