// An ACP registry on loopback.

import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { BINARY } from "./engines.ts"

const DEMO = `#!/bin/sh\nexec '${BINARY}' demo-agent\n`

export class Registry {
  #agents: object[] = []
  /** Whether it answers every request with an error. */
  down = false
  #held: Promise<void> | undefined
  readonly #server = createServer(async ({ url }, response) => {
    if (this.down) return response.writeHead(503).end()
    if (url !== "/demo") return response.end(JSON.stringify({ version: "1.0.0", agents: this.#agents }))
    response.writeHead(200, { "content-length": Buffer.byteLength(DEMO) }).write(DEMO.slice(0, 20))
    await this.#held
    response.end(DEMO.slice(20))
  })

  static async start(): Promise<Registry> {
    const registry = new Registry()
    await once(registry.#server.listen(0, "127.0.0.1"), "listening")
    return registry
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/registry.json`
  }

  /** Lists this agent alone. By default it is the demo agent, as a bare executable without a checksum. */
  publish(id: string, version: string, distribution?: object): void {
    const platform = `${process.platform}-${process.arch === "x64" ? "x86_64" : "aarch64"}`
    const binary = { [platform]: { archive: new URL("/demo", this.url).href, cmd: "agent" } }
    this.#agents = [{ id, name: id, version, distribution: distribution ?? { binary } }]
  }

  /** Holds downloads up after their first bytes, until the function that it gives is called. */
  hold(): () => void {
    let release = () => {}
    this.#held = new Promise((resolve) => {
      release = resolve
    })
    return release
  }

  close(): void {
    this.#server.close()
  }
}
