// Runs a runtime for a benchmark.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"

export const TOKEN = "bench"

/** Calls `work` with the URL of a new runtime that has these engines, its state directory, and a way to end it. */
export async function withRuntime(engines, work, { binary = process.env.ALWITH_TEST_RUNTIME, env } = {}) {
  // Beside the executable, since a temporary directory may be in memory.
  const home = mkdtempSync(join(dirname(process.env.ALWITH_BENCH), "alwith-bench-"))
  const state = join(home, "state")
  const runtime = spawn(binary, ["--listen", "ws://"], {
    env: {
      HOME: home,
      ...env,
      ALWITH_RUNTIME_TOKEN: TOKEN,
      ALWITH_RUNTIME_ENGINES: JSON.stringify(engines),
      ALWITH_RUNTIME_JOURNAL: state,
    },
    stdio: ["ignore", "pipe", "inherit"],
  })
  const exited = once(runtime, "exit")
  const stop = () => {
    runtime.kill()
    return exited
  }
  try {
    const [ready] = await once(createInterface(runtime.stdout), "line")
    return await work(JSON.parse(ready).url, state, stop)
  } finally {
    await stop()
    rmSync(home, { recursive: true })
  }
}
