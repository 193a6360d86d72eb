// Carries a request through a break in the connection that the runtime could not resume.

import { DISCONNECTED, LOST_IN_BREAK, RuntimeRequestError } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"

/** Makes a request again when a break in the connection has cost it. It must be one that can be repeated. */
export async function throughBreaks<Result>(port: FrameRuntimeClient, request: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await request()
    } catch (error) {
      if (!wasLostInBreak(error) || port.closed !== null) throw error
    }
  }
}

function wasLostInBreak(error: unknown): boolean {
  return error instanceof RuntimeRequestError && error.code === DISCONNECTED && error.message === LOST_IN_BREAK
}
