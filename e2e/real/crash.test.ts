// Each real agent finishes a turn during which the runtime is killed twice.

import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { RuntimeAcpAgentRequest } from "@alwith/api"
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest"
import { choose, expectAllFormsAlike, pidOf, REAL_AGENTS, Rig, turnOf, until } from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterEach(() => expectAllFormsAlike(rig))
afterAll(() => rig.dispose())

test.each(REAL_AGENTS)("%s: once while it streams, and once with its permission open", async (engine) => {
  const port = rig.connect()
  onTestFinished(() => port.close())
  const cwd = rig.folder()
  const gate = join(rig.folder(), "gate")
  const requests: RuntimeAcpAgentRequest[] = []
  const sequences: (number | undefined)[] = []
  let chunks = 0
  await port.onAcpAgentRequest((event) => requests.push(event) && sequences.push(event.sequence))
  await port.onOutbound(({ sequence }) => sequences.push(sequence))
  await port.onAcpNotification(({ params, sequence }) => {
    sequences.push(sequence)
    if (Object(params).update?.sessionUpdate === "agent_message_chunk") chunks++
  })
  await port.start(engine, { engine, cwd })
  const pid = await pidOf(port, engine)
  const { sessionId } = await port.sessionNew(engine, cwd)
  const turn = turnOf(port, engine, sessionId, `[shell] [until ${gate}]`)

  await until(() => chunks >= 5)
  await rig.restart()
  const before = chunks
  await until(() => chunks >= before + 5)
  writeFileSync(gate, "")
  const { id, params, position } = await until(() => requests[0])
  await rig.restart()
  const outcome = { outcome: "selected", optionId: choose(params, "allow_once") }
  await port.acpRespond(engine, id, { outcome }, undefined, position)

  const { stopReason, said } = await turn
  const numbers = said.match(/\d+/g) ?? []
  expect(stopReason).toBe("end_turn")
  expect(numbers.length).toBeGreaterThanOrEqual(10)
  expect(said).toBe(`${numbers.map((_, at) => `${at} `).join("")}The tool has answered.`)
  expect(requests).toHaveLength(1)
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  expect(await pidOf(port, engine)).toBe(pid)
  await port.stop(engine)
  const stored = await port.sessionHistory(sessionId, { includeAnswered: true })
  expect(sequences.filter((each) => each !== undefined)).toEqual(stored.map((_, at) => at))
})
