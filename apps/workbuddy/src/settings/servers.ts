/**
 * MCP servers, in two parts. A server's outline holds no secret, and is stored in a label of its conversation, where
 * every window finds it. Its secrets are in this page's memory, and in the runtime's, which never gives them back.
 */

import type { ConversationOptions } from "@alwith/api"
import { newId } from "../ids"
import { t } from "./words"

export interface Outline {
  /** New each time that secrets are entered, so that no window takes those it remembers for the present ones. */
  id: string
  name: string
  type: "stdio" | "http" | "sse"
  /** The program, or the origin of the address. */
  target: string
  /** The arguments, one on each line, or the whole address. Null if that is a secret. */
  detail: string | null
  /** The names of its variables or headers. */
  names: string[]
}

export interface Secrets {
  detail: string
  values: string[]
}

/** What the form for a new server holds. */
export interface Typed extends Pick<Outline, "name" | "type"> {
  program: string
  detail: string
  isDetailHarmless: boolean
  pairs: string
}

type McpServer = NonNullable<ConversationOptions["mcpServers"]>[number]

/** The 1 is the version of the outline's format. */
const LABEL = "workbuddy.mcp.1:"
const MAX_LABEL_BYTES = 1024

const remembered = new Map<string, Secrets>()

export function outlinesOf(labels: Readonly<Record<string, string>>): Outline[] {
  return Object.entries(labels).flatMap(([name, value]) => {
    try {
      const outline: Outline = name.startsWith(LABEL) && JSON.parse(value)
      return Array.isArray(outline.names) ? [outline] : []
    } catch {
      return []
    }
  })
}

export function lacksSecrets({ id, detail, names }: Outline) {
  return (detail === null || names.length > 0) && !remembered.has(id)
}

export function withSecrets(outline: Omit<Outline, "id">, secrets: Secrets): Outline {
  const id = newId()
  remembered.set(id, secrets)
  return { ...outline, id }
}

/** What the runtime is given for these servers. None of them may lack its secrets. */
export function settingsOf(outlines: Outline[]) {
  const labels = Object.fromEntries(outlines.map((outline) => [LABEL + outline.name, JSON.stringify(outline)]))
  return { mcpServers: outlines.map(serverOf), labels }
}

/** As `settingsOf`, for a conversation that has had the servers `former`. */
export function changeOf(former: Outline[], outlines: Outline[]) {
  const { mcpServers, labels } = settingsOf(outlines)
  return { mcpServers, labels: { ...Object.fromEntries(former.map(({ name }) => [LABEL + name, null])), ...labels } }
}

function serverOf(outline: Outline): McpServer {
  const { id, name, type, target, names } = outline
  const secrets = remembered.get(id)
  const detail = outline.detail ?? secrets?.detail ?? ""
  const pairs = names.map((name, index) => ({ name, value: secrets?.values[index] ?? "" }))
  if (type !== "stdio") return { type, name, url: detail.trim(), headers: pairs } as McpServer
  return { type, name, command: target, args: linesOf(detail), env: pairs }
}

/** Checks a new server, and parts its secrets from its outline. An error never repeats what was typed. */
export function parse(typed: Typed, others: Outline[]): Outline {
  const { type } = typed
  const name = typed.name.trim()
  const detail = typed.detail.trim()
  // Agents make it a part of their tools' names.
  if (!/^[\w-]{1,64}$/.test(name)) throw new Error(t.badName)
  if (others.some((other) => other.name === name)) throw new Error(t.sameName)
  const target = type === "stdio" ? programOf(typed.program.trim()) : originOf(detail)
  const pairs = linesOf(typed.pairs).map((line, index) => {
    const [, name, value] = (type === "stdio" ? /^(\w+)=(.+)$/ : /^([\w-]+):\s*(.+)$/).exec(line) ?? []
    if (name === undefined || value === undefined)
      throw new Error(t.badLine(type === "stdio" ? t.env : t.headers, index + 1))
    return { name, value }
  })
  const isHarmless = typed.isDetailHarmless || detail === "" || detail === target
  const outline = withSecrets(
    { name, type, target, detail: isHarmless ? detail : null, names: pairs.map(({ name }) => name) },
    { detail, values: pairs.map(({ value }) => value) },
  )
  if (new Blob([JSON.stringify(outline)]).size > MAX_LABEL_BYTES) throw new Error(t.tooLong)
  return outline
}

/** The program is stored, so a whole command line, which may hold a key, is refused. Only a path may have spaces. */
function programOf(text: string) {
  const isPath = /^(\/|[a-z]:\\)/i.test(text) && !/\s([-/]|\S+:\/\/)/.test(text) && /[\\/][^\s\\/]+$/.test(text)
  if (!text || text.includes("=") || (/\s/.test(text) && !isPath)) throw new Error(t.badProgram)
  return text
}

export function originOf(address: string) {
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error(t.badUrl)
  return new URL(address).origin
}

function linesOf(text: string) {
  return text.split("\n").flatMap((line) => line.trim() || [])
}
