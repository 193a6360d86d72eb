// The engine table of the tests.

import { execFileSync } from "node:child_process"
import { existsSync } from "node:fs"
import { join, resolve } from "node:path"
import { fileURLToPath } from "node:url"
import type { Engine } from "@alwith/api/node"

export const ROOT = fileURLToPath(new URL("../..", import.meta.url))
export const BINARY = resolve(ROOT, process.env.ALWITH_TEST_RUNTIME ?? "target/debug/alwith-runtime")
export const AGENTS_DIR = join(ROOT, "e2e/agents")
const SCRIPTED = resolve(ROOT, process.env.ALWITH_TEST_AGENT ?? "target/debug/scripted-agent")

/** The real agents that most tests run, each on the newest version of ACP that it speaks. */
export const REAL_AGENTS = ["codex", "claude", "gemini", "opencode"]
/** Those, and the two that speak v2 held to v1. */
export const REAL_ENGINES = [...REAL_AGENTS, "codex-v1", "claude-v1"]
/** The real agents that run only the suite of real/compatibility.test.ts. */
export const MORE_AGENTS = ["copilot", "qwen", "vibe"]

/** The real agents, set up under `home` to use the mock model at `modelUrl`. */
export function realEngines(modelUrl: string, home: string): Record<string, Engine> {
  const script = join(AGENTS_DIR, "engines.mjs")
  const table = JSON.parse(execFileSync(process.execPath, [script, AGENTS_DIR, modelUrl, home], { encoding: "utf8" }))
  const missing = REAL_AGENTS.filter((name) => !table[name])
  if (missing.length > 0) throw new Error(`${missing.join(", ")} not installed in e2e/agents; run cargo xtask test`)
  return { ...table, "codex-v1": { ...table.codex, acpVersion: 1 }, "claude-v1": { ...table.claude, acpVersion: 1 } }
}

/** `demo`, and the scripted agent of crates/testkit as `v1` and `v2`, which keeps its conversations in `store`. */
export function offlineEngines(store: string): Record<string, Engine> {
  for (const file of [BINARY, SCRIPTED]) {
    if (!existsSync(file)) throw new Error(`${file} is missing; run cargo build -p alwith-runtime -p testkit`)
  }
  const scripted = (version: string) => ({ command: SCRIPTED, args: ["--acp", version, "--store", store] })
  return { demo: { command: BINARY, args: ["demo-agent"] }, v1: scripted("1"), v2: scripted("2") }
}
