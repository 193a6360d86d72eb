// Cuts a byte stream into lines.

import type { Readable } from "node:stream"

/** Calls `handler` with each line. Unlike `node:readline` it breaks at "\n" only, since JSON may hold a raw U+2028. */
export function readLines(input: Readable, handler: (line: string) => void): void {
  let rest = ""
  input.setEncoding("utf8")
  input.on("data", (chunk: string) => {
    const lines = chunk.split("\n")
    lines[0] = rest + lines[0]
    rest = lines.pop() ?? ""
    for (const line of lines) handler(line)
  })
  input.on("end", () => rest && handler(rest))
}
