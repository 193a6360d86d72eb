// The table of docs/compatibility.md, and the cells of it that follow from an agent's handshake.

import { readFileSync } from "node:fs"
import { join } from "node:path"
import { ROOT } from "../harness/index.ts"

type Row = Record<string, string | undefined>

function readTable(): Map<string, Row> {
  const page = readFileSync(join(ROOT, "docs/compatibility.md"), "utf8")
  const [lines = ""] = page.match(/^\| Engine \| Version \|.*(\n\|.*)+/m) ?? []
  const cellsOf = (line: string) =>
    line
      .replaceAll("`", "")
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim())
  const [headings = [], _rule, ...rows] = lines.split("\n").map(cellsOf)
  const rowOf = (cells: string[]) => Object.fromEntries(headings.map((heading, at) => [heading, cells[at]]))
  return new Map(rows.map((cells) => [String(cells[0]), rowOf(cells)]))
}

/** Each engine's cells, by heading. */
export const documented = readTable()

/** The names in a set of capabilities that are on: `true` in v1, an object in v2. */
const namesIn = (capabilities: object = {}) =>
  Object.entries(capabilities).flatMap(([name, value]) => (value && name !== "_meta" ? [name] : []))

function capabilitiesOf(handshake: unknown) {
  const { protocolVersion, capabilities, agentCapabilities: v1 } = Object(handshake)
  if (protocolVersion === 2) {
    const { prompt, mcp, ...session } = capabilities.session
    // Every v2 agent with sessions has these three.
    return { session: ["load", "resume", "list", ...namesIn(session)], prompt: namesIn(prompt), mcp: namesIn(mcp) }
  }
  return {
    session: namesIn({ load: v1.loadSession, ...v1.sessionCapabilities }),
    prompt: namesIn(v1.promptCapabilities),
    mcp: namesIn({ stdio: true, ...v1.mcpCapabilities }),
  }
}

function kindOfLogin({ type, _meta = {} }: { type?: string; _meta?: object }): string {
  if (type === "terminal" || "terminal-auth" in _meta) return "terminal"
  if ("gateway" in _meta) return "gateway"
  return "api-key" in _meta ? "key" : "agent"
}

/** The cells that the result of `initialize` decides. */
export function offeredIn(handshake: unknown): Row {
  const { protocolVersion, info, agentInfo, authMethods } = Object(handshake)
  const { session, prompt, mcp } = capabilitiesOf(handshake)
  const mark = (names: string[], name: string) => (names.includes(name) ? "yes" : "no")
  const list = (names: string[]) => [...new Set(names)].sort().join(", ")
  return {
    ACP: String(protocolVersion),
    Version: (info ?? agentInfo).version,
    Load: mark(session, "load"),
    Resume: mark(session, "resume"),
    List: mark(session, "list"),
    Fork: mark(session, "fork"),
    Delete: mark(session, "delete"),
    Images: mark(prompt, "image"),
    Audio: mark(prompt, "audio"),
    MCP: list(mcp),
    Login: list(authMethods.map(kindOfLogin)),
  }
}
