/** Checks and builds what an application sends when it speaks ACP itself. */

import type { GivenBlock } from "../runtime/acp.js"
import { refusal } from "../runtime/errors.js"

/** The blocks that an agent must have offered to take: the capability of each type, and what people call it. */
const OPTIONAL_CONTENT = new Map([
  ["image", { capability: "image", name: "images" }],
  ["audio", { capability: "audio", name: "audio" }],
  ["resource", { capability: "embeddedContext", name: "embedded resources" }],
  ["skill", { capability: "skill", name: "skills" }],
])

/** Throws the runtime's refusal, `unsupported`, if a prompt has a block that the agent's handshake did not offer to take. */
export function assertPromptSupported(initialized: unknown, blocks: readonly GivenBlock[]): void {
  const { protocolVersion, capabilities, agentCapabilities } = Object(initialized)
  const offered = protocolVersion === 1 ? agentCapabilities?.promptCapabilities : capabilities?.session?.prompt
  for (const [at, { type }] of blocks.entries()) {
    const needed = OPTIONAL_CONTENT.get(type)
    if (!needed || offered?.[needed.capability]) continue
    const message = `the agent does not take ${needed.name} in a prompt; send it again without block ${at + 1}`
    throw refusal("prompt", "unsupported", message)
  }
}

/** The params of `session/set_config_option`. */
export type ConfigOptionRequest = { sessionId: string; configId: string } & (
  | { type: "id"; value: string }
  | { type: "boolean"; value: boolean }
)

/**
 * The params that set one of a session's `options`, of either ACP version. A boolean option also takes `"true"` and
 * `"false"`, as a form gives them. Throws for an unknown option, or a value of the wrong type.
 */
export function configOptionRequest(
  sessionId: string,
  options: readonly ({ type: string } & ({ configId: string } | { id: string }))[],
  configId: string,
  value: string | boolean,
): ConfigOptionRequest {
  const ids = options.map((option) => ("configId" in option ? option.configId : option.id))
  const option = options[ids.indexOf(configId)]
  if (!option) throw new RangeError(`the session has no option ${configId}; it has ${ids.join(", ") || "none"}`)
  if (option.type !== "boolean") {
    if (typeof value !== "string") throw new TypeError(`the option ${configId} takes the id of a value, not ${value}`)
    return { sessionId, configId, type: "id", value }
  }
  const word = String(value)
  if (word !== "true" && word !== "false")
    throw new TypeError(`the option ${configId} takes true or false, not ${word}`)
  return { sessionId, configId, type: "boolean", value: word === "true" }
}
