/** Folds the bytes of terminals into text. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type { Draft } from "./draft.js"
import { type Changes, isObject, patched, read } from "./json.js"
import { currentTurn } from "./lifecycle.js"
import { addressedTerminal } from "./reuse.js"
import { maybe, object, shape, text, variant } from "./shapes.js"
import type { Meta, Terminal, ToolItem } from "./types.js"

// Every JavaScript platform has these two, but only the DOM's and Node's types declare them.
declare function atob(data: string): string
declare const TextDecoder: new (label: string, options: { ignoreBOM: boolean }) => { decode(bytes: Uint8Array): string }

let decoder: InstanceType<typeof TextDecoder> | undefined

/** How many bytes at the end begin a character without finishing it. */
function unfinished(bytes: Uint8Array): number {
  for (let length = 1; length <= 3; length++) {
    const byte = bytes[bytes.length - length] ?? 0
    if (byte < 0x80) return 0
    if (byte >= 0xc0) return length < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? length : 0
  }
  return 0
}

function fromBase64(data: string): string | undefined {
  try {
    return atob(data)
  } catch {
    return undefined
  }
}

/** The text of `carried` followed by the bytes of `binary`. */
function decode(binary: string, carried: number[] = []): { output: string; partial: number[] } {
  const bytes = new Uint8Array(carried.length + binary.length)
  bytes.set(carried)
  for (let i = 0; i < binary.length; i++) bytes[carried.length + i] = binary.charCodeAt(i)
  const end = bytes.length - unfinished(bytes)
  decoder ??= new TextDecoder("utf-8", { ignoreBOM: true })
  if (end === bytes.length) return { output: decoder.decode(bytes), partial: [] }
  return { output: decoder.decode(bytes.subarray(0, end)), partial: [...bytes.subarray(end)] }
}

function patchTerminal(draft: Draft, id: string, changes: Changes<Terminal>): void {
  const existing = addressedTerminal(draft, id)
  const next = patched<Terminal>(
    existing ?? {
      id,
      command: null,
      cwd: null,
      output: "",
      exitStatus: null,
      size: null,
      capabilities: null,
      partial: [],
      turn: Math.max(currentTurn(draft), 0),
    },
    changes,
  )
  if (next !== existing) draft.putTerminal(next)
}

export const terminalUpdate = variant(
  {
    terminalId: text,
    command: maybe(text),
    cwd: maybe(text),
    output: maybe(shape({ data: text })),
    exitStatus: maybe(object<acp.TerminalExitStatus>()),
    size: maybe(object<acp.TerminalSize>()),
    capabilities: maybe(object<acp.TerminalCapabilities>()),
  },
  (draft, { terminalId, command, cwd, output, exitStatus, size, capabilities }) => {
    const binary = fromBase64(output?.data ?? "")
    if (binary === undefined) return
    const snapshot = output === undefined ? {} : decode(binary)
    patchTerminal(draft, terminalId, { command, cwd, exitStatus, size, capabilities, ...snapshot })
  },
)

export const terminalChunk = variant({ terminalId: text, data: text }, (draft, { terminalId, data }) => {
  const binary = fromBase64(data)
  if (binary === undefined) return
  const terminal = addressedTerminal(draft, terminalId)
  const more = decode(binary, terminal?.partial)
  patchTerminal(draft, terminalId, { output: (terminal?.output ?? "") + more.output, partial: more.partial })
})

const report = shape({ terminal_id: text })
const textOrNot = (value: unknown) => (text(value) ? value : undefined)

/** ACP v1 has no terminals of the agent's own, so some engines describe them in a tool's `_meta`. */
export function foldTerminalMeta(draft: Draft, meta: Meta, rawInput: unknown): void {
  const { terminal_info: info, terminal_exit: exit } = meta
  if (report(info)) {
    const command = isObject(rawInput) ? textOrNot(rawInput.command) : undefined
    patchTerminal(draft, info.terminal_id, { command, cwd: textOrNot(info.cwd) })
  }
  for (const key of ["terminal_output", "terminal_output_delta"]) {
    const output = meta[key]
    if (!report(output) || !text(output.data)) continue
    const replaces = key === "terminal_output" && draft.policy.terminalMeta === "replace"
    const before = replaces ? "" : (addressedTerminal(draft, output.terminal_id)?.output ?? "")
    patchTerminal(draft, output.terminal_id, { output: before + output.data })
  }
  if (report(exit)) {
    const exitCode = typeof exit.exit_code === "number" ? exit.exit_code : null
    patchTerminal(draft, exit.terminal_id, { exitStatus: { exitCode, signal: textOrNot(exit.signal) ?? null } })
  }
}

/** The terminal that the tool's content refers to, if the session has it. */
export function terminalOf(tool: Pick<ToolItem, "content">, terminals: Record<string, Terminal>): Terminal | null {
  for (const entry of tool.content as Meta[]) {
    const terminal = entry.type === "terminal" && text(entry.terminalId) && read(terminals, entry.terminalId)
    if (terminal) return terminal
  }
  return null
}
