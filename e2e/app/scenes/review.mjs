// Turns that change files.

import { existsSync, rmSync, writeFileSync } from "node:fs"

/** `NAME=TEXT` writes a file, and `-NAME` removes one. */
function change(stage, words) {
  for (const word of words.split(" ")) {
    const [path, text] = word.split("=")
    if (text !== undefined) writeFileSync(path, `${text}\n`)
    else if (word.startsWith("-")) rmSync(word.slice(1))
    else if (word === "binary") writeFileSync("logo.bin", Buffer.from([0, 1, 2]))
    else if (word === "long") writeFileSync("long.txt", `${"long line ".repeat(30)}\n`.repeat(8000))
    else if (word === "huge") writeFileSync("huge.dat", Buffer.alloc(17 << 20))
    else if (word === "many") for (let at = 0; at < 3000; at++) writeFileSync(`page-${at}.md`, `Page ${at}\n`)
    else if (word === "flaky" && !existsSync("mended")) throw new Error("The model is overloaded")
  }
  stage.say(`Changed ${words}`)
}

// After a rewind, a transcript comes before the prompt.
export const scenes = [[/change files: ([^\n]*)$/, change]]
