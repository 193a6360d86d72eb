// The two shortest programs that an application writes: a turn; and a takeover, or else a start.

import { Agents, type RuntimeClient, WebSocketRuntimeClient } from "@alwith/api"
import { type Engine, ProcessRuntimeClient } from "@alwith/api/node"
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { BINARY, isAlive, pidOf, Rig, text } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start()
  rig.engines.codex = rig.engines.v2 as Engine
  await rig.restart()
})
afterAll(() => rig.dispose())

describe("a turn", () => {
  async function program(port: RuntimeClient, cwd: string) {
    await port.start("codex", { engine: "codex", cwd })
    const { sessionId } = await port.sessionNew("codex", cwd)
    const { stopReason } = await port.prompt("codex", sessionId, [{ type: "text", text: "你好" }])
    return { stopReason, history: await port.sessionEvents(sessionId) }
  }
  const echo = expect.objectContaining({
    line: expect.stringMatching(/agent_message_chunk.*你好|你好.*agent_message_chunk/),
  })
  const expected = { stopReason: "end_turn", history: expect.arrayContaining([echo]) }

  test("over a WebSocket", async () => {
    const port = new WebSocketRuntimeClient(rig.url, rig.token)
    onTestFinished(() => port.close())
    expect(await program(port, rig.folder())).toEqual(expected)
  })

  test("over stdio", async () => {
    const port = new ProcessRuntimeClient({ binary: BINARY, engines: rig.engines, journalRoot: rig.folder() })
    onTestFinished(() => port.close())
    expect(await program(port, rig.folder())).toEqual(expected)
  })
})

describe.each([
  ["v1", "session/load"],
  ["v2", "session/resume"],
])("a takeover on %s", (engine, load) => {
  test.each(["live", "gone"])("with the agent %s", async (branch) => {
    const cwd = rig.folder()
    const launch = { engine, cwd }
    const otherLaunch = { engine: "demo", cwd }
    const prompt = text("say again")
    const earlier = rig.connect()
    await earlier.start("chat-1", launch)
    const firstPid = await pidOf(earlier, "chat-1")
    const { sessionId } = await earlier.sessionNew("chat-1", cwd)
    if (branch === "gone") await earlier.stop("chat-1")
    earlier.close()
    const port = rig.connect()
    const said: string[] = []
    const exited: string[] = []

    const agents = new Agents(port, { info: { name: "my-workbuddy", version: "1.0" } })
    const attached = await agents.attach(sessionId)
    const agent = attached?.agent ?? (await agents.start("chat-1", launch))
    expect(attached?.info.pendingAgentRequests).toEqual(branch === "live" ? [] : undefined)
    if (!attached) await agent.request(load, { sessionId, cwd, mcpServers: [] })
    const pid = await pidOf(port, "chat-1")
    agent.onNotification((method, params) => {
      const { update } = Object(params)
      if (update?.sessionUpdate === "agent_message_chunk") said.push(`${method} ${update.content.text}`)
    })
    await agent.request("session/prompt", { sessionId, prompt })
    await expect.poll(() => said, { timeout: 60_000 }).toEqual(["session/update again"])
    const replacement = await agents.replace("chat-1", otherLaunch)
    agents.onExit((agent) => exited.push(agent.engine))

    expect(pid === firstPid).toBe(branch === "live")
    expect(isAlive(pid)).toBe(false)
    await replacement.stop()
    expect(exited).toEqual(["demo"])
  })
})
