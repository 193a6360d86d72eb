// Real agents outlive the client that started them, and are replaced or lost with nothing left hanging.

import { spawn } from "node:child_process"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { AgentGoneError, AgentRequests, Agents, type RuntimeAcpAgentRequest, reasonOf } from "@alwith/api"
import type { Engine } from "@alwith/api/node"
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest"
import {
  choose,
  descendantsOf,
  expectAllFormsAlike,
  firstLine,
  INFO,
  isAlive,
  pidOf,
  REAL_AGENTS,
  Rig,
  stopProcess,
  until,
} from "../harness/index.ts"

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
  // Some of them print nothing to stderr, so a shell says something first and then becomes the agent.
  for (const name of REAL_AGENTS) {
    const { command, args = [], env } = rig.engines[name] as Engine
    const script = 'echo warming up >&2; exec "$0" "$@"'
    rig.engines[`${name}-talkative`] = { command: "sh", args: ["-c", script, command, ...args], env }
  }
  await rig.restart()
})
afterEach(() => expectAllFormsAlike(rig))
afterAll(() => rig.dispose())

test.each(REAL_AGENTS)("%s: a second client answers the permission that a killed one left open", async (engine) => {
  const cwd = rig.folder()
  const gate = join(rig.folder(), "gate")
  const watcher = rig.connect()
  const states: string[] = []
  const overheard: RuntimeAcpAgentRequest[] = []
  let said = ""
  let owner = ""
  await watcher.onRunStates((all) => {
    const state = all.find((each) => each.cwd === cwd)
    owner = state?.owner ?? ""
    if (state && !state.reusableDraft && state.state !== states.at(-1)) states.push(state.state)
  })
  await watcher.onAcpAgentRequest((request) => overheard.push(request))
  await watcher.onAcpNotification(({ params }) => {
    const { update } = Object(params)
    if (update?.sessionUpdate === "agent_message_chunk") said += update.content.text
  })
  onTestFinished(() => watcher.close())

  const args = [join(import.meta.dirname, "doomed-client.mjs"), rig.url, engine, cwd, `[shell 1] [until ${gate}]`]
  const first = spawn(process.execPath, args, { env: { TOKEN: rig.token }, stdio: ["ignore", "pipe", "inherit"] })
  onTestFinished(() => stopProcess(first))
  const sessionId = await firstLine(first)
  await until(() => said)
  writeFileSync(gate, "")
  const request = await until(() => overheard[0])
  await until(() => states.includes("requires_action"))
  const allow = { outcome: { outcome: "selected", optionId: choose(request.params, "allow_once") } } as const
  const watcherAnswers = () => watcher.acpRespond(engine, request.id, allow).catch(reasonOf)
  expect(await watcherAnswers()).toBe("not_owner")
  await stopProcess(first, "SIGKILL")
  await until(() => owner === "")
  expect(await watcherAnswers()).toBe("not_owner")
  expect(await watcher.agentForSession(sessionId)).toBe(engine)
  expect(existsSync(join(cwd, "hello.txt"))).toBe(false)

  const second = rig.connect()
  const attached = await new Agents(second, { info: INFO }).attach(sessionId)
  if (!attached) throw new Error("no agent holds the session")
  const { agent, info } = attached
  const received = [...info.pendingAgentRequests]
  agent.onAgentRequest((each) => received.push(each))
  const ledger = new AgentRequests((...answer) => agent.respond(...answer))
  ledger.receiveAll(received)
  await ledger.answer(ledger.pending[0]?.key ?? "", allow)
  await until(() => states.includes("done"))
  await second.markRead(sessionId)
  await until(() => states.at(-1) === "idle")

  expect(received.map(({ id }) => id)).toEqual([request.id])
  expect(overheard).toHaveLength(1)
  expect(readFileSync(join(cwd, "hello.txt"), "utf8")).toBe("hello\n")
  expect(said).toMatch(/^0 .*The tool has answered\.$/s)
  expect(states.slice(states.indexOf("running"))).toEqual(["running", "requires_action", "running", "done", "idle"])
  await agent.stop()
})

test("replace ends each engine's whole tree, with its running command, before the next one starts", async () => {
  const port = rig.connect()
  const agents = new Agents(port, { info: INFO })
  let tree: number[] = []
  const aliveAtStart: number[][] = []
  const start = port.start.bind(port)
  port.start = (agentId, launch) => {
    aliveAtStart.push(tree.filter(isAlive))
    return start(agentId, launch)
  }
  let failure: Promise<unknown> | undefined
  for (const engine of [...REAL_AGENTS, "demo"]) {
    const cwd = rig.folder()
    const agent = await agents.replace("chat", { engine, cwd })
    if (failure) expect(await failure).toBeInstanceOf(AgentGoneError)
    if (engine === "demo") break
    agent.onAgentRequest(({ id, params }) => {
      agent.respond(id, { outcome: { outcome: "selected", optionId: choose(params, "allow_once") } })
    })
    const { sessionId } = await agent.request<{ sessionId: string }>("session/new", { cwd, mcpServers: [] })
    agent.prompt(sessionId, "[shell 600]").catch(() => {})
    failure = agent.exited.then(() => agent.request("session/new", { cwd, mcpServers: [] })).catch((error) => error)
    const pid = await pidOf(port, "chat")
    await until(() => descendantsOf(pid).some((each) => commandOf(each) === "sleep"))
    tree = [pid, ...descendantsOf(pid)]
  }
  expect(aliveAtStart).toEqual([[], [], [], [], []])
  await port.stop("chat")
})

test.each(REAL_AGENTS)("%s: killed in mid-turn, it fails the turn with its last lines of stderr", async (engine) => {
  const port = rig.connect()
  const cwd = rig.folder()
  const stderr: string[] = []
  await port.onStderr(({ agentId, line }) => agentId === engine && stderr.push(line))
  const agent = await new Agents(port, { info: INFO }).start(engine, { engine: `${engine}-talkative`, cwd })
  const { sessionId } = await agent.request<{ sessionId: string }>("session/new", { cwd, mcpServers: [] })
  let streaming = false
  agent.onNotification((_, params) => {
    streaming ||= Object(params).update?.sessionUpdate === "agent_message_chunk"
  })
  const failure = agent.prompt(sessionId, "[slow]").catch((error) => error)
  await until(() => streaming)
  const pid = await pidOf(port, engine)
  const tree = descendantsOf(pid)
  process.kill(pid, "SIGKILL")
  const error = await failure
  expect(error).toBeInstanceOf(AgentGoneError)
  expect(error.message).toContain("SIGKILL")
  expect(stderr).not.toEqual([])
  expect(error.stderr.at(-1)).toBe(stderr.at(-1))
  expect(tree.filter(isAlive)).toEqual([])
})

function commandOf(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/comm`, "utf8").trim()
  } catch {
    return ""
  }
}
