// The released runtime is replaced by today's in mid-turn, with a prompt in line, under a client on the released SDK.

import { writeFileSync } from "node:fs"
import { join } from "node:path"
import type { RuntimeAcpAgentRequest } from "@alwith/api"
import { describe, expect, onTestFinished, test } from "vitest"
import { counted, pidOf, Rig, stopProcess, text, until } from "../harness/index.ts"
import { launchReleased, sdk } from "./released.ts"

const ENDINGS = [
  { name: "--keep-agents and SIGTERM", flags: ["--keep-agents"], signal: "SIGTERM" as const },
  { name: "kill -9", flags: [], signal: "SIGKILL" as const },
]

const CASES = ["v1", "v2"].flatMap((engine) => ["speaks", "awaits a permission"].map((doing) => [engine, doing]))

describe.each(ENDINGS)("an upgrade by $name", ({ flags, signal }) => {
  test.each(CASES)("while a %s agent %s", async (engine, doing) => {
    const rig = await Rig.start()
    onTestFinished(() => rig.dispose())
    const released = await launchReleased(rig, flags)
    onTestFinished(() => stopProcess(released))
    const port = new sdk.WebSocketRuntimeClient(rig.url, rig.token)
    onTestFinished(() => port.close())

    const questions: RuntimeAcpAgentRequest[] = []
    let said = ""
    await port.onAcpAgentRequest((question) => questions.push(question))
    await port.onAcpNotification(({ params }) => {
      const { update } = Object(params)
      if (update?.sessionUpdate === "agent_message_chunk") said += update.content.text ?? "[image]"
    })
    async function allow(number: number) {
      const { id, position } = await until(() => questions[number])
      await port.acpRespond("a", id, { outcome: { outcome: "selected", optionId: "allow" } }, undefined, position)
    }

    const cwd = rig.folder()
    const gate = join(cwd, "gate")
    await port.start("a", { engine, cwd })
    const pid = await pidOf(port, "a")
    const { sessionId } = await port.sessionNew("a", cwd)
    const history = () => port.sessionHistory(sessionId, { includeAnswered: true })
    const earlier = port.prompt("a", sessionId, text("title 标题; say 你好🙂; image 300000; ask"))
    await allow(0)
    await earlier

    const running = port.prompt("a", sessionId, text(`say before; wait ${gate}; flood 100; ask; say after`))
    const waiting = port.prompt("a", sessionId, text("say next; stop max_tokens"))
    await until(() => said.endsWith("before"))
    if (doing === "awaits a permission") {
      writeFileSync(gate, "")
      await until(() => questions[1])
    }
    const stored = await history()
    expect(JSON.stringify(stored)).not.toContain("say next")

    await stopProcess(released, signal)
    // An agent that has yet to pass the gate speaks while no runtime runs.
    writeFileSync(gate, "")
    await rig.launch()
    expect(JSON.stringify((await history()).slice(0, stored.length))).toBe(JSON.stringify(stored))

    await allow(1)
    expect((await running).stopReason).toBe("end_turn")
    expect((await waiting).stopReason).toBe("max_tokens")
    expect(said).toBe(`你好🙂[image]allowbefore${counted(100)}allowafternext`)
    expect(questions).toHaveLength(2)
    expect(await pidOf(port, "a")).toBe(pid)
    const whole = await history()
    expect(whole.map((entry) => entry.sequence)).toEqual(whole.map((_, at) => at))
    expect(whole.slice(0, stored.length).map((entry) => entry.line)).toEqual(stored.map((entry) => entry.line))
  })
})
