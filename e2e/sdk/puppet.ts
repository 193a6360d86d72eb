// An agent that the test plays itself, frame by frame, for what the scripted agent would never do.

import { once } from "node:events"
import { createServer, type Socket } from "node:net"
import { join } from "node:path"
import { createInterface } from "node:readline"
import type { RuntimeLaunch } from "@alwith/api"
import type { Engine } from "@alwith/api/node"
import { onTestFinished } from "vitest"
import { type Rig, until } from "../harness/index.ts"

const PIPE = `const socket = require("net").connect(process.argv[1])
process.stdin.pipe(socket).on("close", () => process.exit()).pipe(process.stdout)`

/** The engine `puppet`, which joins its stdio to the socket that its argument names. */
export const PUPPET: Engine = { command: process.execPath, args: ["-e", PIPE] }

interface Frame {
  id?: string | number
  method?: string
  params?: unknown
  result?: unknown
  error?: unknown
}

/** It speaks ACP v1, and by itself answers only the handshake and `session/new`. */
export class Puppet {
  readonly sessionId = crypto.randomUUID()
  /** The answers to its requests. */
  readonly answers: Frame[] = []
  readonly launch: RuntimeLaunch
  readonly #requests: Frame[] = []
  #socket: Socket | undefined

  private constructor(cwd: string, address: string) {
    this.launch = { engine: "puppet", cwd, args: [address] }
  }

  /** A puppet for the present test. Its process begins when `launch` is started. */
  static async prepare(rig: Rig): Promise<Puppet> {
    const cwd = rig.folder()
    const address = join(cwd, "socket")
    const puppet = new Puppet(cwd, address)
    const server = createServer((socket) => puppet.#serve(socket))
    await once(server.listen(address), "listening")
    onTestFinished(() => {
      server.close()
      puppet.exit()
    })
    return puppet
  }

  write(frame: Frame): void {
    this.#socket?.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`)
  }

  update(update: object, sessionId: string = this.sessionId): void {
    this.write({ method: "session/update", params: { sessionId, update } })
  }

  say(text: string, sessionId?: string): void {
    this.update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } }, sessionId)
  }

  ask(id: string | number, title: string): void {
    const options = [{ optionId: "allow", name: "Allow", kind: "allow_once" }]
    const params = { sessionId: this.sessionId, toolCall: { toolCallId: title, title }, options }
    this.write({ id, method: "session/request_permission", params })
  }

  /** Waits for the next request of this method, and gives the means to answer it. */
  async expect(method: string): Promise<(outcome: Pick<Frame, "result" | "error">) => void> {
    const request = await until(() => this.#requests.find((frame) => frame.method === method))
    this.#requests.splice(this.#requests.indexOf(request), 1)
    return (outcome) => this.write({ id: request.id, ...outcome })
  }

  exit(): void {
    this.#socket?.end()
  }

  #serve(socket: Socket): void {
    this.#socket = socket
    createInterface(socket)
      .on("error", () => {})
      .on("line", (line) => {
        const frame: Frame = JSON.parse(line)
        const { id, method } = frame
        if (method === "initialize") {
          this.write({ id, result: { protocolVersion: 1, agentCapabilities: { loadSession: true } } })
        } else if (method === "session/new") this.write({ id, result: { sessionId: this.sessionId } })
        else (method ? this.#requests : this.answers).push(frame)
      })
  }
}
