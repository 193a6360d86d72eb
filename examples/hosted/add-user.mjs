// Adds a user, or gives one a new password, and prints the password.
// Usage: node add-user.mjs --dir DIR NAME

import { parseArgs } from "node:util"
import { Users } from "./users.mjs"

try {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { dir: { type: "string" } } })
  if (!values.dir || positionals.length !== 1) throw new Error("usage: node add-user.mjs --dir DIR NAME")
  console.log(await new Users(values.dir).add(positionals[0]))
} catch (error) {
  console.error(error.message)
  process.exit(1)
}
