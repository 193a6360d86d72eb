// An editor made of the official SDK's client. Its agent is `alwith-runtime acp`, or is behind a WebSocket.

import { type ChildProcessByStdio, spawn } from "node:child_process"
import { once } from "node:events"
import { Readable, Writable } from "node:stream"
import * as acp from "@agentclientprotocol/sdk"
import { createWebSocketStream, type WebSocketStreamOptions } from "@agentclientprotocol/sdk/experimental/ws-client"
import { onTestFinished } from "vitest"
import { WebSocket } from "ws"
import { BINARY, choose, type Rig, stopProcess, until } from "../harness/index.ts"
import { environmentOf } from "./shell.ts"

type Bridge = ChildProcessByStdio<Writable, Readable, null>

interface Question {
  params: acp.RequestPermissionRequest
  /** Aborted when the agent's side withdraws it. */
  signal: AbortSignal
  choose(kind: acp.PermissionOptionKind): void
}

export class Editor {
  readonly agent: acp.ClientContext
  /** The updates that the SDK accepted. It drops one that its schema refuses. */
  readonly updates: acp.SessionUpdate[] = []
  /** How many were sent. */
  sent = 0
  readonly #questions: Question[] = []

  constructor(
    { readable, writable }: acp.Stream,
    readonly cwd: string,
  ) {
    const counter = new TransformStream<acp.AnyMessage, acp.AnyMessage>({
      transform: (frame, controller) => {
        if ("method" in frame && frame.method === "session/update") this.sent++
        controller.enqueue(frame)
      },
    })
    this.agent = acp
      .client({ name: "editor" })
      .onNotification("session/update", ({ params }) => void this.updates.push(params.update))
      .onRequest(
        "session/request_permission",
        ({ params, signal }) =>
          new Promise((resolve) => {
            const select = (kind: string) =>
              resolve({ outcome: { outcome: "selected", optionId: choose(params, kind) } })
            this.#questions.push({ params, signal, choose: select })
          }),
      )
      .connect({ readable: readable.pipeThrough(counter), writable }).agent
  }

  async initialize(): Promise<this> {
    await this.agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientInfo: { name: "editor", version: "1" },
      clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, terminal: true },
    })
    return this
  }

  async newSession(): Promise<string> {
    return (await this.agent.request("session/new", { cwd: this.cwd, mcpServers: [] })).sessionId
  }

  load(sessionId: string) {
    return this.agent.request("session/load", { sessionId, cwd: this.cwd, mcpServers: [] })
  }

  async prompt(sessionId: string, prompt: string): Promise<acp.StopReason> {
    const params: acp.PromptRequest = { sessionId, prompt: [{ type: "text", text: prompt }] }
    return (await this.agent.request("session/prompt", params)).stopReason
  }

  question(): Promise<Question> {
    return until(() => this.#questions.shift())
  }

  /** The text of the messages so far, with the user's in angle brackets. */
  get conversation(): string {
    const shown = this.updates.map((update) => {
      if (update.sessionUpdate !== "user_message_chunk" && update.sessionUpdate !== "agent_message_chunk") return ""
      const said = update.content.type === "text" ? update.content.text : ""
      return update.sessionUpdate === "user_message_chunk" ? `<${said}>` : said
    })
    return shown.join("")
  }
}

export class StdioEditor extends Editor {
  readonly #bridge: Bridge

  private constructor(bridge: Bridge, cwd: string) {
    const output = Readable.toWeb(bridge.stdout) as ReadableStream<Uint8Array>
    super(acp.ndJsonStream(Writable.toWeb(bridge.stdin), output), cwd)
    this.#bridge = bridge
  }

  static open(rig: Rig, engine: string, cwd: string): Promise<StdioEditor> {
    const bridge = spawn(BINARY, ["acp", engine], { cwd, env: environmentOf(rig), stdio: ["pipe", "pipe", "inherit"] })
    return new StdioEditor(bridge, cwd).initialize()
  }

  /** Closes the bridge's stdin, and gives its exit code. */
  async close(): Promise<number | null> {
    this.#bridge.stdin.end()
    return this.#bridge.exitCode ?? (await once(this.#bridge, "exit"))[0]
  }

  /** As when the editor crashes and takes its children along. */
  crash(): Promise<void> {
    return stopProcess(this.#bridge, "SIGKILL")
  }
}

export const bearer = (token: string) => ({ headers: { Authorization: `Bearer ${token}` } })

/** An editor on the SDK's WebSocket transport, and its socket, which is cut with the test. */
export async function dial(url: string, options: WebSocketStreamOptions, cwd: string) {
  const sockets: WebSocket[] = []
  let connectionId: unknown
  class Observed extends WebSocket {
    constructor(address: string, protocols?: string | string[], settings?: { headers?: Record<string, string> }) {
      super(address, protocols, settings)
      this.once("upgrade", ({ headers }) => {
        connectionId = headers["acp-connection-id"]
      })
      onTestFinished(() => this.terminate())
      sockets.push(this)
    }
  }
  const editor = await new Editor(createWebSocketStream(url, { ...options, WebSocket: Observed }), cwd).initialize()
  return { editor, socket: sockets[0] as WebSocket, connectionId }
}
