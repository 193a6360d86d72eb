// A client over a WebSocket, which reconnects and resumes without its callers noticing.

import { openSocket } from "#socket"
import { parseFrame } from "./connection.js"
import { FrameRuntimeClient } from "./frame-client.js"
import { Listeners } from "./listeners.js"
import type { Socket } from "./socket.js"
import type { RuntimeLaunch, RuntimeResponseFrame, Unsubscribe } from "./types.js"
import type { ResumeResult } from "./wire.js"

/** Below every other id, so that the requests which follow `resume` still rise. */
const RESUME_ID = 0
const MESSAGE_TOO_BIG = 1009
const BEATS_PER_SILENCE = 3
const FIRST_RETRY_MS = 50
const LONGEST_RETRY_MS = 2000

/** Where a WebSocket client stands. */
export type ConnectionState =
  | { status: "connecting" }
  /** `resumed` is false at first, and after a break that cost the client its open requests and its agents. */
  | { status: "connected"; resumed: boolean }
  | { status: "reconnecting"; reason: string }
  | { status: "closed"; reason: string }

/** The timing of a `WebSocketRuntimeClient`. */
export interface WebSocketRuntimeClientOptions {
  /** How long to try to reconnect: 10 minutes by default, `Infinity` for ever, 0 for not at all. */
  giveUpAfterMs?: number
  /** How long the runtime may be silent before the socket counts as broken: 30 s by default. */
  silenceTimeoutMs?: number
}

/** A connection to `alwith-runtime --listen ws://`. Requests wait for the socket, at first and after a break. */
export class WebSocketRuntimeClient<Launch = RuntimeLaunch> extends FrameRuntimeClient<Launch> {
  readonly #url: string
  readonly #protocols: string[]
  readonly #giveUpAfterMs: number
  readonly #silenceTimeoutMs: number
  readonly #secret = crypto.getRandomValues(new Uint32Array(6)).join("-")
  readonly #stateListeners = new Listeners<[ConnectionState]>()
  #state: ConnectionState = { status: "connecting" }
  #socket: Socket | null = null
  #journal: string | undefined
  #position: number | undefined
  #lastSentId = 0
  #brokenAt = 0
  #retryMs = FIRST_RETRY_MS
  #silentBeats = 0
  /** The heartbeat while there is a socket, and the next attempt while there is none. */
  #timer: ReturnType<typeof setTimeout> | undefined

  constructor(url: string, token: string, options: WebSocketRuntimeClientOptions = {}) {
    super()
    this.#url = url
    this.#protocols = ["alwith-runtime-v1", `alwith-auth.${token}`]
    this.#giveUpAfterMs = options.giveUpAfterMs ?? 600_000
    this.#silenceTimeoutMs = options.silenceTimeoutMs ?? 30_000
    this.#connect()
  }

  /** Where the connection stands now. */
  get connection(): ConnectionState {
    return this.#state
  }

  /** Hears each change of `connection`, to show a banner while reconnecting. */
  onConnectionChange(handler: (state: ConnectionState) => void): Unsubscribe {
    return this.#stateListeners.add(handler)
  }

  /** Ends the connection. Its agents keep running, without an owner. */
  close(): void {
    this.#end("the client was closed")
  }

  protected sendLine(line: string): void {
    // Otherwise it goes out with the unanswered requests, once the connection is up.
    if (this.#state.status !== "connected") return
    this.#lastSentId = this.lastId
    this.#socket?.send(line)
  }

  /** @internal */
  protected override whenHeard(): Promise<void> {
    return this.ping().catch(() => {})
  }

  #connect(): void {
    let socket: Socket
    try {
      socket = openSocket(this.#url, this.#protocols, {
        open: () => this.#socket === socket && this.#resume(socket),
        message: (text) => this.#socket === socket && this.#receive(text),
        close: (detail, code) => {
          if (this.#socket !== socket) return
          // Sent again, it would break every later socket too.
          if (code === MESSAGE_TOO_BIG) this.refuseLargest()
          this.#broke(detail)
        },
      })
    } catch {
      // The platform's message may quote the token.
      this.#end(
        `cannot connect to ${this.#url}: the URL is not one for a WebSocket, or the token has a character that a subprotocol cannot hold`,
      )
      return
    }
    this.#socket = socket
    this.#silentBeats = 0
    this.#scheduleBeat()
  }

  #resume(socket: Socket): void {
    const params = {
      client: this.#secret,
      journal: this.#journal,
      position: this.#position,
      events: this.wantedEvents(),
    }
    socket.send(JSON.stringify({ id: RESUME_ID, method: "resume", params }))
  }

  #receive(text: string): void {
    this.#silentBeats = 0
    const frame = parseFrame(text)
    if (!frame) return
    if (this.#state.status === "connected") {
      if ("position" in frame && frame.position != null) this.#position = Math.max(this.#position ?? 0, frame.position)
      this.receiveFrame(frame)
    } else if (!("type" in frame) && frame.id === RESUME_ID) this.#resumed(frame)
  }

  #resumed({ result, error }: RuntimeResponseFrame): void {
    if (error) {
      this.#broke(error.message)
      return
    }
    const { journal, position, resumed } = result as ResumeResult
    if (!resumed) {
      if (this.#journal !== undefined) this.startOver(this.#lastSentId, journal === this.#journal)
      this.#position = position
    }
    // A listener may have closed the client on hearing of the loss.
    if (!this.#socket) return
    this.#journal = journal
    this.#retryMs = FIRST_RETRY_MS
    for (const line of this.unansweredLines()) this.#socket.send(line)
    this.#lastSentId = this.lastId
    this.#setState({ status: "connected", resumed })
  }

  // Silence is counted in beats, not by the clock, so that a throttled tab or a blocked thread does not blame the peer.
  #scheduleBeat(): void {
    this.#timer = setTimeout(
      () => {
        if (++this.#silentBeats > BEATS_PER_SILENCE) return this.#broke("the runtime went silent")
        if (this.#state.status === "connected") this.ping().catch(() => {})
        this.#scheduleBeat()
      },
      this.#silenceTimeoutMs / (BEATS_PER_SILENCE + 1),
    )
  }

  #broke(detail: string): void {
    clearTimeout(this.#timer)
    this.#socket?.drop()
    this.#socket = null
    const cause = detail ? ` (${detail})` : ""
    const { status } = this.#state
    if (status === "connecting") {
      this.#end(
        `cannot connect to ${this.#url}${cause}: check that the runtime is running there and that the token is its own`,
      )
      return
    }
    if (status === "connected") this.#brokenAt = Date.now()
    const reason = `lost the connection to ${this.#url}${cause}`
    if (Date.now() - this.#brokenAt >= this.#giveUpAfterMs) {
      this.#end(`${reason}, and gave up after ${this.#giveUpAfterMs / 1000} s`)
      return
    }
    this.#timer = setTimeout(() => this.#connect(), this.#retryMs * (0.5 + Math.random() / 2))
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS)
    if (status === "connected") this.#setState({ status: "reconnecting", reason })
  }

  #end(reason: string): void {
    if (this.#state.status === "closed") return
    clearTimeout(this.#timer)
    this.#socket?.close()
    this.#socket = null
    this.#state = { status: "closed", reason }
    this.disconnected(reason)
    this.#stateListeners.emit(this.#state)
  }

  #setState(state: ConnectionState): void {
    this.#state = state
    this.#stateListeners.emit(state)
  }
}
