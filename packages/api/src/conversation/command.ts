// A tool's command as one line.

/** The `command` in a tool's `rawInput`, or null. A list of words is quoted so that a POSIX shell reads the same words. */
export function commandOf(rawInput: unknown): string | null {
  const { command } = Object(rawInput)
  if (typeof command === "string") return command
  return Array.isArray(command) && command.every((word) => typeof word === "string")
    ? command.map(quoted).join(" ")
    : null
}

function quoted(word: string, position: number): string {
  // A first word with `=` would be read as setting a variable.
  const isPlain = /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) && !(position === 0 && word.includes("="))
  return isPlain ? word : `'${word.replaceAll("'", "'\\''")}'`
}
