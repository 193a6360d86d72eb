/** Checks an update's fields before any of them is used, so that a malformed one changes nothing. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type { Draft } from "./draft.js"
import { isObject } from "./json.js"
import type { Meta } from "./types.js"

type Check<T> = (value: unknown) => value is T
type Fields = Record<string, Check<unknown>>
type Checked<F extends Fields> = Meta & { [Key in keyof F]: F[Key] extends Check<infer T> ? T : never }

export const text = (value: unknown): value is string => typeof value === "string"

export const count = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0

export const anything = (_: unknown): _ is unknown => true

/** An object that is kept as the agent sent it, and taken to be ACP's `T`. */
export const object = <T>() => isObject as Check<Meta & T>

/** A field of a patch: omitted, null or a value. */
export const maybe =
  <T>(check: Check<T>) =>
  (value: unknown): value is T | null | undefined =>
    value === undefined || value === null || check(value)

export const list =
  <T>(check: Check<T>) =>
  (value: unknown): value is T[] =>
    Array.isArray(value) && value.every(check)

export function shape<F extends Fields>(fields: F): Check<Checked<F>> {
  const checks = Object.entries(fields)
  return (value): value is Checked<F> => isObject(value) && checks.every((field) => field[1](value[field[0]]))
}

/** A member of one of ACP's open unions. */
export const tagged =
  <T>() =>
  (value: unknown): value is T =>
    isObject(value) && text(value.type)

export const block = (value: unknown): value is acp.ContentBlock =>
  isObject(value) && text(value.type) && (value.type !== "text" || text(value.text))

/** Folds one update into a draft. */
export type Variant = (draft: Draft, update: Meta) => void

const meta = maybe(isObject)

/** A variant that folds only the updates whose fields pass their checks. */
export function variant<F extends Fields>(
  fields: F,
  fold: (draft: Draft, update: Checked<F> & { _meta?: Meta | null }) => void,
): Variant {
  const check = shape(fields)
  return (draft, update) => {
    if (check(update) && meta(update._meta)) fold(draft, update)
  }
}
