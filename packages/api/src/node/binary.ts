// Finds the runtime's executable.

import { createRequire } from "node:module"

/** The one in `@alwith/runtime`, or else the name to look for on PATH. */
export function installedBinary(): string {
  const name = process.platform === "win32" ? "alwith-runtime.exe" : "alwith-runtime"
  try {
    return createRequire(import.meta.url).resolve(`@alwith/runtime/bin/${process.platform}-${process.arch}/${name}`)
  } catch {
    return name
  }
}
