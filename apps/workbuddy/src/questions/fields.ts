/** A questionnaire's fields, and the way from what is entered in one to the value that the agent gets. */

import type { FormElicitation } from "@alwith/api"
import { type Schema, Validator } from "@cfworker/json-schema"
import { t } from "./words"

export interface Field {
  name: string
  required: boolean
  kind: "text" | "number" | "date" | "date-time" | "boolean" | "one" | "several" | "unknown"
  choices: { const: string; title?: string; description?: string | null }[]
  schema: Schema
}

/** What a control holds: text, a tick, or the chosen values. Nothing chosen is `[]`, since `""` may be a choice. */
export type Entry = string | boolean | string[]

/** Without either, an optional field was left empty. */
export type Reading = { value?: unknown; complaint?: string }

export function fieldsOf({ properties, required }: FormElicitation["requestedSchema"]): Field[] {
  return Object.entries(properties ?? {}).map(([name, property]) => {
    // ACP writes null for a keyword that JSON Schema leaves out.
    const schema: Schema = JSON.parse(JSON.stringify(property, (_, value) => value ?? undefined))
    const list = (schema.items ?? schema) as Schema
    const choices = (list.oneOf ??
      list.anyOf ??
      list.enum?.map((value) => ({ const: value })) ??
      []) as Field["choices"]
    return { name, required: required?.includes(name) ?? false, kind: kindOf(schema, choices), choices, schema }
  })
}

function kindOf({ type, format }: Schema, choices: Field["choices"]): Field["kind"] {
  if (choices.length > 0) return type === "array" ? "several" : "one"
  if (type === "string") return format === "date" || format === "date-time" ? format : "text"
  if (type === "number" || type === "integer") return "number"
  return type === "boolean" ? type : "unknown"
}

export function initialEntry(field: Field): Entry {
  const { kind, choices, schema } = field
  if (kind === "boolean") return schema.default === true
  if (choices.length > 0) return choices.map((it) => it.const).filter((it) => [schema.default].flat().includes(it))
  if (schema.default === undefined || hasInexactDefault(field)) return ""
  return kind === "date-time" ? localTime(schema.default) : String(schema.default)
}

/** Reading the question's JSON has rounded such a number already. */
export function hasInexactDefault({ kind, schema }: Field) {
  return kind === "number" && Math.abs(schema.default) > Number.MAX_SAFE_INTEGER
}

/** A moment as a `datetime-local` control takes it. */
function localTime(moment: string) {
  const date = new Date(moment)
  if (Number.isNaN(date.getTime())) return ""
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000)
  return shifted.toISOString().slice(0, 19).replace(/:00$/, "")
}

export function read(field: Field, entry: Entry): Reading {
  const { kind, schema, required } = field
  if (typeof entry === "boolean") return { value: entry }
  if (kind === "unknown") return required ? { complaint: t.unknownField } : {}
  if (entry.length === 0) return readEmpty(field, entry)
  if (Array.isArray(entry)) return kind === "one" ? { value: entry[0] } : check(schema, entry)
  if (kind === "number") return readNumber(schema, entry.normalize("NFKC").trim())
  if (kind !== "date-time") return check(schema, entry)
  // The control knows neither zones nor fractions of a second, so a default that was left alone goes back as it came.
  return entry === initialEntry(field) ? { value: schema.default } : check(schema, new Date(entry).toJSON())
}

function readEmpty({ kind, schema, required }: Field, entry: Entry): Reading {
  if (required) return kind === "several" ? check(schema, entry) : { complaint: t.missing }
  // Left out, a field that the user has emptied would get its default back.
  const wasEmptied = (kind === "text" || kind === "several") && schema.default !== undefined
  return wasEmptied && !check(schema, entry).complaint ? { value: entry } : {}
}

function readNumber(schema: Schema, text: string): Reading {
  const isWhole = /^[+-]?\d+$/.test(text)
  if (schema.type === "integer" && !isWhole) return { complaint: t.notInteger }
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return { complaint: t.notNumber }
  const number = Number(text)
  if (!Number.isFinite(number)) return { complaint: t.tooLong }
  const reading = check(schema, number)
  return reading.complaint || !isWhole || Number.isSafeInteger(number) ? reading : readLongInteger(BigInt(text))
}

/** JavaScript's numbers would round it. `JSON.rawJSON` writes its very digits, of which the runtime keeps 64 bits. */
function readLongInteger(integer: bigint): Reading {
  const { rawJSON } = JSON as { rawJSON?(text: string): unknown }
  const fits = integer >= -(2n ** 63n) && integer < 2n ** 64n
  return rawJSON && fits ? { value: rawJSON(String(integer)) } : { complaint: t.tooLong }
}

function check(schema: Schema, value: unknown): Reading {
  const { pattern, ...rest } = schema
  const [error] = new Validator(rest).validate(value).errors
  const keyword = error?.keyword ?? (pattern && !matches(pattern, String(value)) ? "pattern" : null)
  if (!keyword) return { value }
  const complaint = keyword === "format" ? t.formats[schema.format ?? ""] : t.limits[keyword]?.(schema[keyword])
  return { complaint: complaint ?? t.invalid }
}

/** Patterns come from other languages too. One that JavaScript cannot read in either mode is left to the agent. */
function matches(pattern: string, text: string) {
  for (const flags of ["u", ""]) {
    try {
      return new RegExp(pattern, flags).test(text)
    } catch {}
  }
  return true
}
