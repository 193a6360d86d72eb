// Finds the runtime that is running on this machine, as the command line does.

import { readFile } from "node:fs/promises"
import { homedir } from "node:os"
import { isAbsolute, join } from "node:path"
import type { RuntimeLaunch } from "../runtime/types.js"
import { WebSocketRuntimeClient, type WebSocketRuntimeClientOptions } from "../runtime/websocket-client.js"

/** Where to find the runtime, and the timing of the connection. */
export interface ConnectOptions extends WebSocketRuntimeClientOptions {
  /** Its state directory. By default `ALWITH_RUNTIME_JOURNAL`, or else `alwith-runtime` in the user's data directory. */
  journalRoot?: string
}

/** Connects to the runtime that is running, through the `endpoint.json` in its state directory. */
export async function connect<Launch = RuntimeLaunch>(
  options: ConnectOptions = {},
): Promise<WebSocketRuntimeClient<Launch>> {
  const root = options.journalRoot || process.env.ALWITH_RUNTIME_JOURNAL || join(dataDirectory(), "alwith-runtime")
  const { url, token } = await readEndpoint(join(root, "endpoint.json"))
  const port = new WebSocketRuntimeClient<Launch>(url, token, options)
  try {
    await port.ping()
    return port
  } catch (error) {
    port.close()
    throw noneRuns(`the last one, at ${url}, does not answer`, error)
  }
}

async function readEndpoint(path: string): Promise<{ url: string; token: string }> {
  const text = await readFile(path, "utf8").catch((error) => {
    throw error.code === "ENOENT" ? noneRuns(`there is no ${path}`) : new Error(`cannot read ${path}: ${error.message}`)
  })
  try {
    const { url, token } = JSON.parse(text)
    if (typeof url === "string" && typeof token === "string") return { url, token }
  } catch {
    // The parser's message may quote the token.
  }
  throw new Error(`cannot read ${path}: it is not JSON with a url and a token`)
}

function noneRuns(evidence: string, cause?: unknown): Error {
  return new Error(`no runtime is running (${evidence}); start one with \`alwith-runtime daemon start\``, { cause })
}

function dataDirectory(): string {
  const { LOCALAPPDATA, XDG_DATA_HOME } = process.env
  if (process.platform === "win32") return LOCALAPPDATA || join(homedir(), "AppData", "Local")
  if (process.platform === "darwin") return join(homedir(), "Library", "Application Support")
  return XDG_DATA_HOME && isAbsolute(XDG_DATA_HOME) ? XDG_DATA_HOME : join(homedir(), ".local", "share")
}
