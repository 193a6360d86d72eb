// Runs a few lines against the SDK in a process of their own.

import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { ROOT } from "../harness/engines.ts"

const IMPORTS = `import { Conversation, WebSocketRuntimeClient } from "@alwith/api"`

/** Gives what the program printed. `flags` are Node's. */
export async function runProgram(source: string, flags: string[] = []): Promise<string> {
  const args = [...flags, "--input-type=module", "--eval", `${IMPORTS}\n${source}`]
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, env: {}, timeout: 90_000 })
  return stdout.trim()
}
