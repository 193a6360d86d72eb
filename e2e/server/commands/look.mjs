// Prints what it finds of the things that `leave.mjs` leaves, and of the server's.
// Usage: node look.mjs SERVER_DIRECTORY PORT...

import { spawnSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { connect } from "node:net"
import { text } from "node:stream/consumers"

/** The signing key, and one variable each that host.ts gives to the server and to the engines. */
const VARIABLES = ["ALWITH_SERVER_SECRET", "FOR_THE_SERVER", "FOR_THE_ENGINE"]

const [directory, ...ports] = process.argv.slice(2)

function ofEachProcess(file) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      return Number(pid) ? [readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0")] : []
    } catch {
      return []
    }
  })
}

const found = spawnSync("find", ["/home", "/tmp", "/var", "/run", "-name", "*.private"], { encoding: "utf8" })
const answers = await Promise.all(ports.map((port) => text(connect(Number(port), "127.0.0.1")).catch(() => [])))
const environment = ofEachProcess("environ").flat()
const seen = {
  files: found.stdout.split("\n").filter(Boolean).sort(),
  processes: ofEachProcess("cmdline").flatMap(([, script, name]) => (script?.endsWith("leave.mjs") ? [name] : [])),
  ports: answers.flat(),
  serverDirectory: existsSync(directory),
  variables: VARIABLES.filter((name) => environment.some((entry) => entry.startsWith(`${name}=`))),
}
console.log(`seen ${JSON.stringify(seen)}`)
