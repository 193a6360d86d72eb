// A scripted agent's side of ACP. It lives in the test's process, and each of its relays counts as one process of it.

import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { type AddressInfo, createServer, type Socket } from "node:net"
import * as acp from "@agentclientprotocol/sdk/unstable"
import { readLines } from "../node/lines.js"
import type { Engine } from "../node/process-client.js"
import { programPath } from "./programs.js"
import type { AgentScript } from "./script.js"
import { type Session, Turn } from "./turn.js"

const CAPABILITIES: acp.AgentCapabilities = {
  loadSession: true,
  sessionCapabilities: { resume: {}, additionalDirectories: {} },
  promptCapabilities: { image: true, audio: true, embeddedContext: true },
  mcpCapabilities: { http: true, sse: true },
}

export class ScriptedAgent {
  readonly #name: string
  readonly #script: AgentScript
  readonly #thrown: unknown[]
  readonly #sessions = new Map<string, Session>()
  /** A relay's first line, since anybody on the machine can reach the port. */
  readonly #secret = randomUUID()
  readonly #sockets = new Set<Socket>()
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket))

  /** What the script throws is added to `thrown`. */
  constructor(name: string, script: AgentScript, thrown: unknown[]) {
    this.#name = name
    this.#script = script
    this.#thrown = thrown
  }

  /** Waits for relays, and gives the engine that starts one. */
  async listen(): Promise<Engine> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening")
    const { port } = this.#server.address() as AddressInfo
    const env = { ALWITH_RELAY_PORT: String(port), ALWITH_RELAY_SECRET: this.#secret }
    return { command: process.execPath, args: [programPath("relay")], env, acpVersion: 1 }
  }

  async close(): Promise<void> {
    const closing = [...this.#sockets].map((socket) => once(socket.destroy(), "close"))
    this.#server.close()
    await Promise.allSettled(closing)
  }

  #accept(socket: Socket): void {
    let incoming: ReadableStreamDefaultController<acp.AnyMessage>
    let connection: acp.AgentConnection | undefined
    const readable = new ReadableStream<acp.AnyMessage>({
      start(controller) {
        incoming = controller
      },
    })
    const writable = new WritableStream<acp.AnyMessage>({
      write: (message) => void socket.write(`${JSON.stringify(message)}\n`),
    })
    this.#sockets.add(socket)
    // A relay that is killed resets its socket, and `close` follows.
    socket.on("error", () => {})
    socket.on("close", () => {
      this.#sockets.delete(socket)
      connection?.close()
    })
    readLines(socket, (line) => {
      if (socket.destroyed || connection?.signal.aborted) return
      if (connection) incoming.enqueue(JSON.parse(line))
      else if (line === this.#secret) connection = this.#serve({ readable, writable })
      else socket.destroy()
    })
  }

  #serve(stream: acp.Stream): acp.AgentConnection {
    const turns = new Map<string, AbortController>()
    const chosen = new Map<string, Record<string, string | boolean>>()
    const choose = (sessionId: string, configId: string, value: string | boolean) => {
      const options = { ...chosen.get(sessionId), [configId]: value }
      chosen.set(sessionId, options)
      return { configOptions: Object.entries(options).map(describeOption) }
    }
    const connection = acp
      .agent({ name: this.#name })
      .onRequest("initialize", () => ({
        protocolVersion: 1,
        agentInfo: { name: "scripted", version: "1" },
        agentCapabilities: CAPABILITIES,
      }))
      .onRequest("session/new", ({ params: { cwd } }) => {
        const sessionId = randomUUID()
        this.#sessions.set(sessionId, { sessionId, cwd, prompts: [], updates: [], tokens: 0, cost: 0 })
        return { sessionId }
      })
      .onRequest("session/resume", ({ params: { sessionId, cwd } }) => {
        this.#find(sessionId).cwd = cwd
        return {}
      })
      .onRequest("session/load", async ({ params: { sessionId, cwd }, client }) => {
        const session = this.#find(sessionId)
        session.cwd = cwd
        for (const update of session.updates) await client.notify("session/update", { sessionId, update })
        return {}
      })
      .onRequest("session/set_config_option", ({ params }) => choose(params.sessionId, params.configId, params.value))
      // An agent that lists no options is given these two by the older methods.
      .onRequest("session/set_mode", ({ params }) => void choose(params.sessionId, "mode", params.modeId))
      .onRequest("session/set_model", Object, ({ params }) => choose(params.sessionId, "model", params.modelId))
      .onRequest("session/prompt", ({ params: { sessionId, prompt }, client }) => {
        const session = this.#find(sessionId)
        const cancel = new AbortController()
        const options = chosen.get(sessionId) ?? {}
        const turn = new Turn({ client, session, options, signal: cancel.signal, report: (it) => this.#report(it) })
        turns.set(sessionId, cancel)
        return turn.play(this.#script, prompt).finally(() => turns.delete(sessionId))
      })
      .onNotification("session/cancel", ({ params }) => turns.get(params.sessionId)?.abort())
      .connect(stream)
    connection.signal.addEventListener("abort", () => {
      for (const cancel of turns.values()) cancel.abort()
    })
    return connection
  }

  #find(sessionId: string): Session {
    const session = this.#sessions.get(sessionId)
    if (!session) throw acp.RequestError.resourceNotFound(sessionId)
    return session
  }

  #report(error: unknown): string {
    this.#thrown.push(error)
    return `the script of the agent ${this.#name} threw: ${Object(error).message ?? String(error)}`
  }
}

function describeOption([id, value]: [string, string | boolean]): acp.SessionConfigOption {
  if (typeof value === "boolean") return { id, name: id, type: "boolean", currentValue: value }
  return { id, name: id, type: "select", currentValue: value, options: [{ value, name: value }] }
}
