// The settings that a client was given for a conversation, which it gives to the runtime again when they are needed.

import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { RuntimeLaunch } from "../runtime/types.js"
import type { ConversationOpenParams } from "../runtime/wire.js"
import { throughBreaks } from "./breaks.js"
import type { Mirror } from "./mirror.js"
import type { ConversationOptions } from "./types.js"

/** The options that are the runtime's, besides the launch. */
export function settingsOf({ mcpServers, meta, info, capabilities }: ConversationOptions): ConversationOpenParams {
  return { mcpServers, meta, info, capabilities }
}

/** JSON would turn a number that is not finite into null, which the runtime takes for no wish at all. */
export function sleepOnTheWire(time: ConversationOpenParams["sleepAfterMs"]): ConversationOpenParams["sleepAfterMs"] {
  if (time === Number.POSITIVE_INFINITY) return "never"
  if (typeof time === "number" && !Number.isFinite(time))
    throw new RangeError(`sleepAfterMs is ${time}; expected a whole number of milliseconds, 0 or more, or "never"`)
  return time
}

export class Settings {
  launch: RuntimeLaunch | undefined

  readonly #port: FrameRuntimeClient
  readonly #mirror: Mirror
  readonly #options: ConversationOptions
  #hasGivenSecrets = false

  constructor(port: FrameRuntimeClient, mirror: Mirror, options: ConversationOptions) {
    this.#port = port
    this.#mirror = mirror
    this.#options = options
    this.launch = options.launch
  }

  /** Gives the secrets that a restart of the runtime has forgotten, once each time that it waits for them. */
  async giveSecrets(): Promise<void> {
    const { waitsFor, conversationId } = this.#mirror.info
    const isDue = waitsFor === "launch" && !this.#hasGivenSecrets
    this.#hasGivenSecrets = waitsFor === "launch"
    if (!isDue) return
    // A launch without secrets would start the agent without those that another client has given.
    const current = this.#currentLaunch()
    const launch = Object.keys({ ...current?.env, ...current?.args }).length > 0 ? current : undefined
    const mcpServers = this.#options.mcpServers?.length ? this.#options.mcpServers : undefined
    if (!launch && !mcpServers) return
    await throughBreaks(this.#port, () => this.#port.conversationOpen({ conversationId, launch, mcpServers }))
  }

  /** `attach` may name another engine that knows the same session. */
  async giveEngine(): Promise<void> {
    const { conversationId, engine, cwd } = this.#mirror.info
    const { launch } = this
    if (this.#mirror.deleted || !launch || launch.engine === engine) return
    await this.#port.conversationUpdate({
      conversationId,
      launch: { ...launch, cwd: launch.cwd ?? (cwd || undefined) },
    })
  }

  /**
   * An agent that an owner restarts gets that owner's settings, and the options that its user sees.
   * If the runtime has lost the conversation, its agent may still know the session, so it is opened by that.
   */
  async giveAll(): Promise<void> {
    const { info, thread, deleted } = this.#mirror
    const { conversationId, engine, cwd, waitsFor } = info
    const { sessionId, session } = thread.current
    const params: ConversationOpenParams = { ...settingsOf(this.#options), launch: this.#currentLaunch() }
    if (deleted || waitsFor === "launch") {
      params.launch ??= { engine, cwd: cwd || undefined }
      params.mcpServers ??= []
    }
    // Of a session that an earlier release stored, only the history tells what was chosen.
    if (deleted || Object.keys(info.options).length === 0) {
      params.options = Object.fromEntries(session.configOptions.map((it) => [it.configId, Object(it).currentValue]))
    }
    const { sleepAfterMs, checkpoints } = info
    const target = deleted ? { sessionId: sessionId || undefined, sleepAfterMs, checkpoints } : { conversationId }
    const opened = await this.#port.conversationOpen({ ...params, ...target })
    if (deleted) await this.#mirror.revive(opened)
  }

  /** The launch that this client was given, unless another has switched the engine since. */
  #currentLaunch(): RuntimeLaunch | undefined {
    const { engine, cwd } = this.#mirror.info
    const { launch } = this
    return launch?.engine === engine ? { ...launch, cwd: launch.cwd ?? (cwd || undefined) } : undefined
  }
}
