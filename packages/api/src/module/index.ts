// `@alwith/api/module`: the client of a module, which the runtime starts and talks to over its stdio.

import type { Readable, Writable } from "node:stream"
import { readLines } from "../node/lines.js"
import { parseFrame } from "../runtime/connection.js"
import { METHOD_NOT_FOUND, toResponseError } from "../runtime/errors.js"
import { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimeLaunch, RuntimeRequestFrame } from "../runtime/types.js"

/** The pipes of a module, and what answers calls to it. */
export interface ModuleRuntimeClientOptions {
  /** Where the runtime's frames come from; `process.stdin` by default. */
  input?: Readable
  /** Where frames go; `process.stdout` by default, so log to stderr. */
  output?: Writable
  /**
   * Answers `modules/<name>/<method>`. What it throws becomes the error, with its `code` and `data` if it has them.
   * `signal` aborts when the runtime goes away.
   */
  handle?(method: string, params: unknown, signal: AbortSignal): unknown
}

/** A module's connection: a client like any other, which can also be called and can emit events. */
export class ModuleRuntimeClient<Launch = RuntimeLaunch> extends FrameRuntimeClient<Launch> {
  readonly #output: Writable
  readonly #handle: NonNullable<ModuleRuntimeClientOptions["handle"]>
  readonly #ended = new AbortController()

  constructor({ input = process.stdin, output = process.stdout, handle = refuse }: ModuleRuntimeClientOptions = {}) {
    super()
    this.#output = output
    this.#handle = handle
    readLines(input, (line) => {
      const frame = parseFrame(line)
      if (frame && "method" in frame && !("type" in frame)) void this.#answer(frame as RuntimeRequestFrame)
      else if (frame) this.receiveFrame(frame)
    })
    const end = (error?: Error) => {
      this.disconnected(`the runtime closed this module's pipes${error ? `: ${error.message}` : ""}`)
      this.#ended.abort()
    }
    input
      .on("end", end)
      .on("error", end)
      .on("close", () => end())
    output.on("error", end)
  }

  /** Broadcasts `event` to every client, as a `module` event. A field named `method` would make it a request. */
  emit<Event extends { type: string }>(event: Event): void {
    const { type, method } = Object(event)
    if (typeof type !== "string") throw new TypeError('a module\'s event needs a "type"')
    if (method != null) throw new TypeError(`the event ${type} cannot have a "method", which marks a request`)
    this.sendLine(JSON.stringify(event))
  }

  protected sendLine(line: string): void {
    if (this.#output.writable) this.#output.write(`${line}\n`)
  }

  async #answer({ id, method, params }: RuntimeRequestFrame): Promise<void> {
    try {
      const result = (await this.#handle(method, params, this.#ended.signal)) ?? null
      this.sendLine(JSON.stringify({ id, result, error: null }))
    } catch (thrown) {
      const { code, message, data = null } = toResponseError(thrown)
      const fail = (data: unknown) =>
        this.sendLine(JSON.stringify({ id, result: null, error: { code, message, data } }))
      try {
        fail(data)
      } catch {
        // The caller still needs its answer if `data` is not JSON.
        fail(null)
      }
    }
  }
}

function refuse(method: string): never {
  throw Object.assign(new Error(`unknown module method ${method}`), { code: METHOD_NOT_FOUND })
}
