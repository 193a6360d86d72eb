// `@alwith/api/tauri`: the runtime of a Tauri 2 host, as one of its windows reaches it.

import { invoke } from "@tauri-apps/api/core"
import { listen, type Options } from "@tauri-apps/api/event"
import { getCurrentWebview } from "@tauri-apps/api/webview"
import { parseFrame } from "../runtime/connection.js"
import { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimeLaunch, Unsubscribe } from "../runtime/types.js"

/** The host's event whose payload is an array of the runtime's lines. */
export const LINES_EVENT = "runtime:lines"
/** The host's event whose payload is a `RuntimeExit`. */
export const EXIT_EVENT = "runtime:exit"

/** How the runtime's process ended. */
export interface RuntimeExit {
  code: number | null
  /** The signal's number, or its name if the host gives that. */
  signal: number | string | null
}

/** How long a line waits behind the one before, with a host whose `runtime_send` may last until the response. */
const MAX_WAIT_MS = 100

/** One window's connection to the runtime. The first request opens it, and starts the runtime if it does not run. */
export class TauriRuntimeClient<Launch = RuntimeLaunch> extends FrameRuntimeClient<Launch> {
  readonly #connectionId = crypto.getRandomValues(new Uint32Array(4)).join("-")
  #listeners: Promise<Unsubscribe>[] = []
  #connected: Promise<void> | null = null
  #sendsReturnAtOnce = false
  #lastSend: Promise<unknown> = Promise.resolve()

  /** Ends the connection and leaves the runtime running. Its agents are let go when the window reloads or closes. */
  close(): void {
    this.#end("the client was closed")
  }

  /** Says that the runtime has ended, for an application that learns so before `EXIT_EVENT` or without it. */
  markExited(exit?: RuntimeExit): void {
    const how = exit?.signal != null ? ` on signal ${exit.signal}` : exit?.code != null ? ` with code ${exit.code}` : ""
    this.#end(`the runtime exited${how}`)
  }

  protected sendLine(line: string): Promise<unknown> {
    // Tauri does not keep commands in order, so each waits for the one before.
    const ready = Promise.all([this.#connect(), this.#lastSend])
    const sent = ready.then(() => {
      if (this.closed === null) return invoke("runtime_send", { connectionId: this.#connectionId, line })
    })
    const passed = ready.then(() => (this.#sendsReturnAtOnce ? sent : atMost(MAX_WAIT_MS, sent)))
    this.#lastSend = passed.catch(() => {})
    return sent
  }

  /** @internal */
  protected override whenHeard(): Promise<void> {
    return this.#connect()
  }

  /** @internal A host may put all its windows on one connection. */
  protected override get isShared(): boolean {
    return true
  }

  #connect(): Promise<void> {
    this.#connected ??= this.#open().catch((error) => this.#end(`runtime_start failed: ${error?.message ?? error}`))
    return this.#connected
  }

  async #open(): Promise<void> {
    if (this.closed !== null) return
    const target = thisWebview()
    this.#listeners = [
      listen<string[]>(LINES_EVENT, ({ payload }) => this.#receive(payload), ...target),
      listen<RuntimeExit>(EXIT_EVENT, ({ payload }) => this.markExited(payload), ...target),
    ]
    await Promise.all(this.#listeners)
    if (this.closed !== null) return
    const host = await invoke<{ sendsReturnAtOnce?: boolean } | null>("runtime_start", {
      connectionId: this.#connectionId,
    })
    this.#sendsReturnAtOnce = host?.sendsReturnAtOnce === true
  }

  #receive(lines: string[]): void {
    for (const line of lines) {
      const frame = parseFrame(line)
      if (!frame) continue
      const isOurs = "type" in frame || ("connectionId" in frame && frame.connectionId === this.#connectionId)
      if (isOurs) this.receiveFrame(frame)
    }
  }

  #end(reason: string): void {
    this.disconnected(reason)
    for (const listener of this.#listeners.splice(0)) listener.then((unlisten) => unlisten()).catch(() => {})
  }
}

/** A listener without a target would also hear what the host sends to the other windows. */
function thisWebview(): [Options?] {
  try {
    return [{ target: getCurrentWebview().label }]
  } catch {
    // An application's tests may mock commands and events, and have no webview.
    return []
  }
}

function atMost(milliseconds: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds)
    const done = () => {
      clearTimeout(timer)
      resolve()
    }
    work.then(done, done)
  })
}
