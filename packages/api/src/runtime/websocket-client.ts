// A client over a WebSocket, which reconnects and resumes without its callers noticing.

import { openSocket } from "#socket"
import { parseFrame } from "./connection.js"
import { FrameRuntimeClient } from "./frame-client.js"
import { Listeners } from "./listeners.js"
import type { RuntimeLaunch, RuntimeResponseFrame, Unsubscribe } from "./types.js"
import { BEATS_PER_LIMIT, WatchedSocket } from "./watched-socket.js"
import type { ResumeResult } from "./wire.js"

/** Below every other id, so that the requests which follow `resume` still rise. */
const RESUME_ID = 0
const MESSAGE_TOO_BIG = 1009
const TRY_AGAIN_LATER = 1013
const FIRST_RETRY_MS = 50
const LONGEST_RETRY_MS = 2000

/** Where a WebSocket client stands. */
export type ConnectionState =
  | { status: "connecting" }
  /** `resumed` is false at first, and after a break that cost the client its open requests and its agents. */
  | { status: "connected"; resumed: boolean }
  /** `unavailable` is what a server said when it took the token but could not serve it. `reason` has it too. */
  | { status: "reconnecting"; reason: string; unavailable?: string }
  | { status: "closed"; reason: string; unavailable?: string }

/** A token, or a function that gives a current one. The function is called before each attempt to connect. */
export type TokenSource = string | (() => string | Promise<string>)

/** Why a socket has ended, or never opened. */
interface Break {
  detail: string
  /** Who is known to be the cause: the token's function, or a server that cannot serve. */
  from?: "token" | "server"
}

/** The timing of a `WebSocketRuntimeClient`. */
export interface WebSocketRuntimeClientOptions {
  /** How long to try to reconnect, not counting sleep: 10 minutes by default, `Infinity` for ever, 0 for not at all. */
  giveUpAfterMs?: number
  /** How long nothing may move, in either direction, or a token take, before the attempt fails: 30 s by default. */
  silenceTimeoutMs?: number
}

/** A connection to `alwith-runtime --listen ws://`. Requests wait for the socket, at first and after a break. */
export class WebSocketRuntimeClient<Launch = RuntimeLaunch> extends FrameRuntimeClient<Launch> {
  readonly #url: string
  readonly #token: TokenSource
  readonly #giveUpAfterMs: number
  readonly #silenceTimeoutMs: number
  readonly #secret = crypto.getRandomValues(new Uint32Array(6)).join("-")
  readonly #stateListeners = new Listeners<[ConnectionState]>()
  #state: ConnectionState = { status: "connecting" }
  #socket: WatchedSocket | null = null
  /** The token that the present attempt waits for. */
  #awaitedToken: Promise<string> | null = null
  #journal: string | undefined
  #position: number | undefined
  #lastSentId = 0
  /** How long this client has been awake and trying to reconnect. */
  #triedMs = 0
  #retryMs = FIRST_RETRY_MS
  #beatsAllowed = BEATS_PER_LIMIT
  /** The heartbeat while there is a socket, and the next attempt while there is none. */
  #timer: ReturnType<typeof setTimeout> | undefined
  #timerSetAt = 0
  #timerMs = 0

  constructor(url: string, token: TokenSource, options: WebSocketRuntimeClientOptions = {}) {
    super()
    this.#url = url
    this.#token = token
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
    if (typeof this.#token === "function") this.#openWithFresh(this.#token)
    else this.#open(this.#token)
  }

  #openWithFresh(source: () => string | Promise<string>): void {
    // Not at once: the function may name this client, whose constructor has yet to return.
    const awaited = Promise.resolve().then(source).then(checkToken)
    const fail = (cause: string) => this.#broke({ detail: `cannot get a token: ${cause}`, from: "token" })
    this.#awaitedToken = awaited
    this.#setTimer(this.#silenceTimeoutMs, () => fail(`none came within ${this.#silenceTimeoutMs / 1000} s`))
    awaited.then(
      (token) => {
        if (this.#awaitedToken !== awaited) return
        this.#stopTimer()
        this.#open(token)
      },
      (error) => this.#awaitedToken === awaited && fail(String(error?.message ?? error)),
    )
  }

  #open(token: string): void {
    let socket: WatchedSocket
    try {
      const opened = openSocket(this.#url, ["alwith-runtime-v1", `alwith-auth.${token}`], {
        open: () => this.#socket === socket && this.#resume(socket),
        message: (text) => this.#socket === socket && this.#receive(text),
        close: (detail, code) => {
          if (this.#socket !== socket) return
          // Sent again, it would break every later socket too.
          if (code === MESSAGE_TOO_BIG) this.refuseLargest()
          this.#broke({ detail, from: code === TRY_AGAIN_LATER && detail ? "server" : undefined })
        },
      })
      socket = new WatchedSocket(opened)
    } catch {
      // The platform's message may quote the token.
      this.#end(
        `cannot connect to ${this.#url}: the URL is not one for a WebSocket, or the token has a character that a subprotocol cannot hold`,
      )
      return
    }
    this.#socket = socket
    this.#scheduleBeat(socket)
  }

  #resume(socket: WatchedSocket): void {
    const params = {
      client: this.#secret,
      journal: this.#journal,
      position: this.#position,
      events: this.wantedEvents(),
    }
    socket.send(JSON.stringify({ id: RESUME_ID, method: "resume", params }))
  }

  #receive(text: string): void {
    this.#socket?.heard()
    const frame = parseFrame(text)
    if (!frame) return
    if (this.#state.status === "connected") {
      if ("position" in frame && frame.position != null) this.#position = Math.max(this.#position ?? 0, frame.position)
      this.receiveFrame(frame)
    } else if (!("type" in frame) && frame.id === RESUME_ID) this.#resumed(frame)
  }

  #resumed({ result, error }: RuntimeResponseFrame): void {
    if (error) {
      this.#broke({ detail: error.message })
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

  #scheduleBeat(socket: WatchedSocket): void {
    this.#setTimer(this.#silenceTimeoutMs / BEATS_PER_LIMIT, () => {
      const isConnected = this.#state.status === "connected"
      if (socket.beat() < (isConnected ? this.#beatsAllowed : BEATS_PER_LIMIT)) {
        if (isConnected) this.#probe(socket)
        this.#scheduleBeat(socket)
        return
      }
      // A browser cannot see a message that is still arriving. With the same limit it would be cut off for ever.
      if (isConnected) this.#beatsAllowed *= 2
      this.#broke({ detail: "the runtime went silent" })
    })
  }

  /** The answer comes after whatever was held up, so it shows that the usual limit is enough again. */
  #probe(socket: WatchedSocket): void {
    const answered = () => {
      if (this.#socket === socket) this.#beatsAllowed = BEATS_PER_LIMIT
    }
    this.ping().then(answered, () => {})
  }

  /** A timer counts for the time that it was set to, however late it fires, which leaves out a computer's sleep. */
  #setTimer(ms: number, action: () => void): void {
    this.#timerSetAt = Date.now()
    this.#timerMs = ms
    this.#timer = setTimeout(() => {
      this.#triedMs += ms
      this.#timerMs = 0
      action()
    }, ms)
  }

  /** Counts the part of the timer that has run, unless it is overdue, as it is after sleep. */
  #stopTimer(): void {
    clearTimeout(this.#timer)
    const elapsed = Date.now() - this.#timerSetAt
    if (elapsed > 0 && elapsed < this.#timerMs) this.#triedMs += elapsed
  }

  #broke({ detail, from }: Break): void {
    this.#stopTimer()
    this.#socket?.drop()
    this.#socket = null
    this.#awaitedToken = null
    const cause = detail ? ` (${detail})` : ""
    const said = from === "server" ? { unavailable: detail } : {}
    const before = this.#state
    if (before.status === "connecting") {
      const advice = `${cause}: check that the runtime is running there and that the token is its own`
      this.#end(`cannot connect to ${this.#url}${from ? `: ${detail}` : advice}`, said)
      return
    }
    if (before.status === "connected") this.#triedMs = 0
    const reason = `lost the connection to ${this.#url}${cause}`
    if (this.#triedMs >= this.#giveUpAfterMs) {
      this.#end(`${reason}, and gave up after ${this.#giveUpAfterMs / 1000} s`, said)
      return
    }
    this.#setTimer(this.#retryMs * (0.5 + Math.random() / 2), () => this.#connect())
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS)
    if (before.status === "reconnecting") {
      // With a fixed token a break is told once, unless a server has something to say about it.
      const tellsAttempts = typeof this.#token === "function" || from || before.unavailable
      if (!tellsAttempts || reason === before.reason) return
    }
    this.#setState({ status: "reconnecting", reason, ...said })
  }

  #end(reason: string, said: { unavailable?: string } = {}): void {
    if (this.#state.status === "closed") return
    clearTimeout(this.#timer)
    this.#socket?.close()
    this.#socket = null
    this.#awaitedToken = null
    this.#state = { status: "closed", reason, ...said }
    this.disconnected(reason)
    this.#stateListeners.emit(this.#state)
  }

  #setState(state: ConnectionState): void {
    this.#state = state
    this.#stateListeners.emit(state)
  }
}

/** The error never quotes what was given, which may hold a token. */
function checkToken(token: unknown): string {
  if (typeof token === "string" && /^[\w!#$%&'*+.^`|~-]+$/.test(token)) return token
  throw new Error("the function gave no string, an empty one, or one with a character that a subprotocol cannot hold")
}
