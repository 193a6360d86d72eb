// The released runtime and SDK, which `cargo xtask test upgrade` builds in target/released.

import { type ChildProcess, spawn } from "node:child_process"
import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { firstLine, type Rig, ROOT } from "../harness/index.ts"

const RELEASED = join(ROOT, "target/released")
if (!existsSync(join(RELEASED, ".built"))) throw new Error(`${RELEASED} is not built; run cargo xtask test upgrade`)

/** The released SDK. Today's types describe it, as far as it goes. */
export const sdk: typeof import("@alwith/api") = await import(join(RELEASED, "packages/api/dist/index.js"))

/** Puts the released runtime, with an empty journal, in place of the rig's. `rig.launch()` starts today's again. */
export async function launchReleased(rig: Rig, flags: string[]): Promise<ChildProcess> {
  await rig.kill("SIGTERM")
  rmSync(rig.state, { recursive: true })
  const runtime = spawn(join(RELEASED, "target/debug/alwith-runtime"), ["--listen", rig.url, ...flags], {
    cwd: rig.dir,
    stdio: ["ignore", "pipe", "inherit"],
    env: {
      ...rig.env,
      ALWITH_RUNTIME_ENGINES: JSON.stringify(rig.engines),
      ALWITH_RUNTIME_TOKEN: rig.token,
      ALWITH_RUNTIME_JOURNAL: rig.state,
    },
  })
  await firstLine(runtime)
  return runtime
}
