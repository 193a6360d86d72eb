// Scratch git repositories, which know nothing of the user's own configuration.

import { execFileSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"

/** What git prints, without its last line break. */
export function git(folder: string, ...args: string[]): string {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" }
  return execFileSync("git", ["-C", folder, ...args], { env, encoding: "utf8" }).trimEnd()
}

/** Makes `folder` a repository with these files in one commit on `main`, and gives it back. */
export function makeRepository(folder: string, files: Record<string, string> = {}): string {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text)
  }
  git(folder, "init", "--quiet", "--initial-branch=main")
  git(folder, "config", "user.name", "Test")
  git(folder, "config", "user.email", "test@example.com")
  git(folder, "add", "--all")
  git(folder, "commit", "--allow-empty", "--message=Begin")
  return folder
}
