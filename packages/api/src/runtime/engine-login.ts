// Logging in to an engine and out of it. docs/login.md describes it.

import type { FrameConnection } from "./connection.js"
import { RuntimeRequestError } from "./errors.js"
import type { EngineLoginParams, Launch, LoginPage, LoginStatus, LoginStep, TerminalSize } from "./wire.js"

type Port = Pick<FrameConnection, "request">

/** What to log in to, and who is shown what. */
export interface EngineLoginOptions extends EngineLoginParams {
  /** Gets what the login's terminal prints. If it returns a promise, the next piece waits for that. */
  onOutput?(text: string): unknown
  /** Gets a page that the user is to visit. */
  onPage?(page: LoginPage): unknown
}

/** How a login has ended. */
export interface EngineLoginResult {
  /** Why it failed; null if it succeeded. */
  error: Error | null
  /** The exit status of a terminal's program, unless it was cancelled. */
  exitCode: number | null
}

/** A login that the runtime runs for this client alone. It ends with the connection at the latest. */
export class EngineLogin {
  /** Resolves when the login is over. It never rejects. */
  readonly ended: Promise<EngineLoginResult>
  readonly #port: Port
  readonly #loginId: string

  private constructor(port: Port, loginId: string, options: EngineLoginOptions) {
    this.#port = port
    this.#loginId = loginId
    this.ended = this.#follow(options).catch(async (error: unknown) => {
      await this.cancel().catch(() => {})
      return { error: error instanceof Error ? error : new Error(String(error)), exitCode: null }
    })
  }

  /** Tells whether an engine is logged in, and how it can be. */
  static status(port: Port, launch: Launch): Promise<LoginStatus> {
    return port.request("engineLoginStatus", { launch })
  }

  /** Begins a login by one of the status's `methods`. */
  static async start(port: Port, options: EngineLoginOptions): Promise<EngineLogin> {
    const { launch, methodId, key, size } = options
    return new EngineLogin(port, await port.request<string>("engineLogin", { launch, methodId, key, size }), options)
  }

  /** Has an engine forget its login. */
  static async logOut(port: Port, launch: Launch): Promise<void> {
    await port.request("engineLogout", { launch })
  }

  /** Types into its terminal. Enter is `\r`. */
  async write(input: string): Promise<void> {
    await this.#port.request("engineLoginWrite", { loginId: this.#loginId, input })
  }

  /** Gives its terminal another size. */
  async resize(size: TerminalSize): Promise<void> {
    await this.#port.request("engineLoginWrite", { loginId: this.#loginId, size })
  }

  /** Gives it up. `ended` resolves once its processes are gone. */
  async cancel(): Promise<void> {
    await this.#port.request("engineLoginCancel", { loginId: this.#loginId })
  }

  async #follow(options: EngineLoginOptions): Promise<EngineLoginResult> {
    for (;;) {
      const { output, page, end } = await this.#port.request<LoginStep>("engineLoginRead", { loginId: this.#loginId })
      if (output) await options.onOutput?.(output)
      if (page) await options.onPage?.(page)
      if (end) return { error: end.error && new RuntimeRequestError("engineLogin", end.error), exitCode: end.exitCode }
    }
  }
}
