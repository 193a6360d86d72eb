// What an agent leaves in its space for `look.mjs` to find: files, this process, and a port.
// Usage: node leave.mjs NAME PORT

import { writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { homedir } from "node:os"

const [name, port] = process.argv.slice(2)
for (const folder of [homedir(), "/tmp"]) writeFileSync(`${folder}/${name}.private`, "")
createServer((socket) => socket.end(name)).listen(Number(port), () => console.log("listening"))
