// How a request fails, and how to tell the failures apart.

import type { RuntimeErrorReason, RuntimeResponseError } from "./types.js"

/** The runtime cannot do it; from an agent, the same code asks for a login. */
const REFUSED = -32000

/** The code of a request whose connection is gone for good. */
export const DISCONNECTED = -32001

/** JSON-RPC's code for a method that the other side does not have. */
export const METHOD_NOT_FOUND = -32601

/** ACP's error for a request that was given up. */
export const REQUEST_CANCELLED = { code: -32800, message: "Request cancelled" }

/** The message of a request that was open when the client had to start over with the runtime. */
export const LOST_IN_BREAK = "the connection broke, and the runtime could not resume it"

/** A request failed: the runtime refused it, the agent answered with an error, or the connection is gone. */
export class RuntimeRequestError extends Error {
  override readonly name = "RuntimeRequestError"
  /** The runtime method that failed. */
  readonly method: string
  /** A JSON-RPC error code. */
  readonly code: number
  /** `{source: "runtime", reason}` when the runtime refused; otherwise whatever the agent gave. */
  readonly data: unknown

  constructor(method: string, error: RuntimeResponseError) {
    super(error.message)
    this.method = method
    this.code = error.code
    this.data = error.data
  }
}

type Failure = { code?: unknown; data?: { source?: unknown; reason?: RuntimeErrorReason } | null } | null | undefined

/** Why the runtime refused, or null if `error` is anything but the runtime's refusal. */
export function reasonOf(error: unknown): RuntimeErrorReason | null {
  const failure = error as Failure
  return (failure?.code === REFUSED && failure.data?.source === "runtime" && failure.data.reason) || null
}

/** The files that stand in the way, if the reason is `files_changed` or `uncommitted_work`; otherwise none. */
export function pathsOf(error: unknown): string[] {
  const reason = reasonOf(error)
  const paths = reason === "files_changed" || reason === "uncommitted_work" ? Object(error).data.paths : null
  return Array.isArray(paths) ? paths : []
}

/** Whether a request failed because its agent was stopped on purpose. */
export function wasStopped(error: unknown): boolean {
  return reasonOf(error) === "agent_exited" && Object(error).data.stopped === true
}

/** Whether an agent asks for a login, as opposed to the runtime refusing under the same code. */
export function isAuthRequired(error: unknown): boolean {
  const failure = error as Failure
  return failure?.code === REFUSED && failure.data?.source !== "runtime"
}

/** JSON-RPC's own messages, which name no cause. */
const STOCK_MESSAGES = ["Internal error", "Invalid params", "Invalid request"]

/** In characters. */
const MAX_CAUSE = 2000

/** What `data` says of the cause, unless `message` says it already. The vectors are in `conformance/errors.json`. */
function causeOf(message: string, data: unknown): string | undefined {
  const fields = Object(data)
  if (fields.source === "runtime") return undefined
  const { details, detail, error, additionalDetails } = fields
  const words = [data, details, detail, fields.message, error, error?.message, additionalDetails]
    .map((each) => (typeof each === "string" ? each.trim() : ""))
    .filter((each) => each !== "")
  if (words.length > 0) return words.find((each) => !message.includes(each))
  const hasFields = typeof data === "object" && !Array.isArray(data) && Object.keys(fields).length > 0
  return hasFields && STOCK_MESSAGES.includes(message) ? JSON.stringify(data) : undefined
}

/** An error in words for people: its message, and the cause that agents often give only in its `data`. */
export function describeError(error: { message: string; data?: unknown }): string {
  const message = String(error.message)
  const cause = causeOf(message, error.data)
  if (cause === undefined) return message
  const start = [...cause.slice(0, 2 * MAX_CAUSE)].slice(0, MAX_CAUSE).join("")
  return `${message}: ${start}${start === cause ? "" : "…"}`
}

/** The refusal that the runtime would give, for when the SDK already knows it. */
export function refusal(method: string, reason: RuntimeErrorReason, message: string): RuntimeRequestError {
  return new RuntimeRequestError(method, { code: REFUSED, message, data: { source: "runtime", reason } })
}

/** Anything thrown, as the `error` of a response. */
export function toResponseError(thrown: unknown): RuntimeResponseError {
  const { code, message, data } = Object(thrown) as Partial<RuntimeResponseError>
  return { code: typeof code === "number" ? code : -32603, message: String(message ?? thrown), data }
}

/** The same promise, which still rejects for whoever awaits it but is never an unhandled rejection. */
export function needsNoAwait<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {})
  return promise
}
