// Runs a runtime for a benchmark.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"

export const TOKEN = "bench"

/** Calls `work` with the URL of a new runtime that has these engines. */
export async function withRuntime(engines, work) {
  // Beside the executable, since a temporary directory may be in memory.
  const home = mkdtempSync(join(dirname(process.env.ALWITH_BENCH), "alwith-bench-"))
  const runtime = spawn(process.env.ALWITH_TEST_RUNTIME, ["--listen", "ws://"], {
    env: { HOME: home, ALWITH_RUNTIME_TOKEN: TOKEN, ALWITH_RUNTIME_ENGINES: JSON.stringify(engines) },
    stdio: ["ignore", "pipe", "inherit"],
  })
  try {
    const [ready] = await once(createInterface(runtime.stdout), "line")
    await work(JSON.parse(ready).url)
  } finally {
    runtime.kill()
    await once(runtime, "exit")
    rmSync(home, { recursive: true })
  }
}
