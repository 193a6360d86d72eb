// The process that the runtime starts as a scripted agent. It carries frames to the test's process and back.

import { connect } from "node:net"
import { readLines } from "../node/lines.js"

const { ALWITH_RELAY_PORT, ALWITH_RELAY_SECRET } = process.env
const socket = connect({ host: "127.0.0.1", port: Number(ALWITH_RELAY_PORT), noDelay: true })

/** Exits once all that was written has gone out. */
function exit(code: number, stderr: string): void {
  process.stdout.write("", () => process.stderr.write(stderr && `${stderr}\n`, () => process.exit(code)))
}

socket.write(`${ALWITH_RELAY_SECRET}\n`)
process.stdin.pipe(socket)
readLines(socket, (line) => {
  const { method, params } = JSON.parse(line)
  if (method === "_relay/exit") exit(params.exitCode, params.stderr)
  else process.stdout.write(`${line}\n`)
})
socket.on("error", ({ message }) => exit(1, `cannot reach the test's process: ${message}`))
socket.on("end", () => (process.stdin.readableEnded ? exit(0, "") : exit(1, "the test's process has gone")))
