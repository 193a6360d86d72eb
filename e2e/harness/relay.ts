// A TCP relay in front of a runtime, with which a test breaks connections in chosen ways.

import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"

interface Link {
  client: Socket
  runtime: Socket
  toRuntime: boolean
  toClient: boolean
}

export class Relay {
  url = ""
  /** Whether new connections are turned away. */
  refusing = false
  /** How many bytes a second each connection carries, each way. */
  bytesPerSecond = Number.POSITIVE_INFINITY
  /** How many connections were let through. */
  accepted = 0
  /** How many were turned away. */
  refused = 0
  /** How many bytes have gone to clients. */
  downloaded = 0
  /** The direction of each piece of data that was lost. */
  readonly swallowed: string[] = []
  readonly #server = createServer((client) => this.#accept(client))
  readonly #links: Link[] = []
  readonly #port: number

  private constructor(target: string) {
    this.#port = Number(new URL(target).port)
  }

  static async start(target: string): Promise<Relay> {
    const relay = new Relay(target)
    await once(relay.#server.listen(0, "127.0.0.1"), "listening")
    relay.url = `ws://127.0.0.1:${(relay.#server.address() as AddressInfo).port}`
    return relay
  }

  /** From now on, the present connections lose what they carry in these directions, and stay open. */
  swallow(...directions: ("toRuntime" | "toClient")[]): void {
    for (const link of this.#links) for (const direction of directions) link[direction] = false
  }

  /** Closes the present connections at the client's end only, and gives the means to close the other end later. */
  cutClients(): () => void {
    const links = this.#links.splice(0)
    for (const link of links) {
      link.toRuntime = link.toClient = false
      link.client.destroy()
    }
    return () => {
      for (const { runtime } of links) runtime.destroy()
    }
  }

  cut(): void {
    this.cutClients()()
  }

  close(): void {
    this.cut()
    this.#server.close()
  }

  #accept(client: Socket): void {
    if (this.refusing) {
      this.refused++
      return void client.destroy()
    }
    this.accepted++
    const runtime = connect(this.#port, "127.0.0.1")
    const link = { client, runtime, toRuntime: true, toClient: true }
    this.#links.push(link)
    const carry = (from: Socket, to: Socket, direction: "toRuntime" | "toClient") => {
      from.on("data", (data) => {
        if (!link[direction]) return void this.swallowed.push(direction)
        if (direction === "toClient") this.downloaded += data.length
        to.write(data)
        const pauseMs = (data.length / this.bytesPerSecond) * 1000
        if (pauseMs < 1) return
        from.pause()
        setTimeout(() => from.resume(), pauseMs)
      })
      from.on("close", () => link[direction] && to.end())
      from.on("error", () => {})
    }
    carry(client, runtime, "toRuntime")
    carry(runtime, client, "toClient")
  }
}
