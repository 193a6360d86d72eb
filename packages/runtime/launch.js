#!/usr/bin/env node
// Runs this platform's executable, and ends as it does. `@alwith/api/node` spawns the executable itself.

import { spawn } from "node:child_process"
import { existsSync, readdirSync } from "node:fs"
import { constants } from "node:os"
import { join } from "node:path"
import { isatty } from "node:tty"
import { fileURLToPath } from "node:url"

function fail(message) {
  console.error(`alwith-runtime: ${message}`)
  process.exit(1)
}

const platforms = fileURLToPath(new URL("bin", import.meta.url))
const platform = `${process.platform}-${process.arch}`
const binary = join(platforms, platform, process.platform === "win32" ? "alwith-runtime.exe" : "alwith-runtime")
if (!existsSync(binary)) {
  const held = readdirSync(platforms).join(", ")
  fail(`this package was built for ${held}, not ${platform}; run "cargo xtask dist" on this platform`)
}

// Node undoes what `nohup` has done, and cannot tell that it was used. Without a terminal it may have been, so do it again.
const atTerminal = [0, 1, 2].some(isatty)
const nohup = atTerminal || process.platform === "win32" ? [] : ["/bin/sh", "-c", 'trap "" HUP; exec "$0" "$@"']
const [program, ...args] = [...nohup, binary, ...process.argv.slice(2)]

const child = spawn(program, args, { stdio: "inherit" })
child.on("error", ({ message }) => fail(`cannot run ${binary}: ${message}`))
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]))

// A terminal sends Ctrl-C to both processes, and a second one would mean "quit" where the first meant "cancel".
// On Windows both always hear of it, and of their console's end, and any signal from here would kill.
const pass = (signal) => process.platform === "win32" || child.kill(signal)
process.on("SIGINT", () => atTerminal || pass("SIGINT"))
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => pass(signal))
