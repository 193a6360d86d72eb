// Finds the two programs that run outside the test's process.

import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

export function programPath(name: "relay" | "supervisor"): string {
  return join(dirname(fileURLToPath(import.meta.url)), `${name}-main.js`)
}
