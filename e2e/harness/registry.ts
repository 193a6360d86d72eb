// An ACP registry on loopback.

import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { BINARY } from "./engines.ts"

const DEMO = `#!/bin/sh\nexec '${BINARY}' demo-agent\n`

export class Registry {
  #agents: object[] = []
  readonly #server = createServer(({ url }, response) =>
    response.end(url === "/demo" ? DEMO : JSON.stringify({ version: "1.0.0", agents: this.#agents })),
  )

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

  close(): void {
    this.#server.close()
  }
}
