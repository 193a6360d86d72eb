// Scenes for the sidebar, the header and notifications.

import { existsSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

/** Works until `file` exists, and then ends as `how` says. */
async function gated(stage, how, file) {
  while (!existsSync(file)) await sleep(20, null, { signal: stage.signal })
  if (how === "fail") throw new Error("The model is overloaded (529).")
  stage.say("The gate is open.")
}

export const scenes = [[/^gate (pass|fail) (\S+)/, gated]]
