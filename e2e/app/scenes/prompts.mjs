// An agent whose start and turns last for as long as a test wants: until a file in its folder is removed.

import { existsSync } from "node:fs"
import { setTimeout } from "node:timers/promises"

async function whileThereIs(file, signal) {
  while (existsSync(file)) await setTimeout(20, null, { signal })
}

await whileThereIs(".slow-start")

if (existsSync(".broken")) {
  console.error("Cannot find module 'left-pad'")
  process.exit(1)
}

async function hold(stage) {
  stage.say("Holding")
  await whileThereIs(".hold", stage.signal)
}

export const scenes = [[/^Hold on/, hold]]
