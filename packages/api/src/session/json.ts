/** Comparing and patching JSON values without changing them. */

import type { Meta } from "./types.js"

/** Below this depth a value is opaque, so that no nesting can exhaust the stack. */
const MAX_DEPTH = 32

export const isObject = (value: unknown): value is Meta =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** Reads a record whose keys are data, and may be `constructor` or `__proto__`. */
export const read = <T>(record: Record<string, T>, key: string): T | undefined =>
  Object.hasOwn(record, key) ? record[key] : undefined

/** Writes to a record whose keys are data. */
export function write<T>(record: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") record[key] = value
  else Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true })
}

/** A copy of a record whose keys are data. Built without a prototype, it is a hash table, which beats a spread. */
export function copied<T extends Meta>(record: T): T {
  const copy = Object.create(null)
  for (const key of Object.keys(record)) copy[key] = record[key]
  return Object.setPrototypeOf(copy, Object.prototype)
}

/** The value at `meta[namespace][key]`. */
export function metaField(meta: unknown, namespace: string, key: string): unknown {
  const fields = isObject(meta) ? meta[namespace] : undefined
  return isObject(fields) ? fields[key] : undefined
}

export function same(a: unknown, b: unknown, depth = 0): boolean {
  if (a === b) return true
  if (typeof a !== "object" || typeof b !== "object" || !a || !b || depth > MAX_DEPTH) return false
  if (Array.isArray(a) || Array.isArray(b)) {
    return Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((x, i) => same(x, b[i], depth + 1))
  }
  const keys = Object.keys(a)
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => same((a as Meta)[key], read(b as Meta, key), depth + 1))
  )
}

/** The fields to replace; one that is undefined stays. */
export type Changes<T> = { [K in keyof T]?: T[K] | undefined }

/** A copy of `target` with the changes, or `target` itself if they change nothing. */
export function patched<T extends object>(target: T, changes: Changes<NoInfer<T>>): T {
  let result = target
  for (const key in changes as T) {
    const value = (changes as T)[key]
    if (value === undefined || same(target[key], value)) continue
    if (result === target) result = { ...target }
    result[key] = value
  }
  return result
}

/** A patch field for something that cannot be null: null resets it to `initial`. */
export const resetTo = <T>(value: T | null | undefined, initial: T): T | undefined => (value === null ? initial : value)

/** Later keys win and null removes a key; objects merge down to `levels`. */
export function merged(base: unknown, patch: Meta, levels = MAX_DEPTH): Meta {
  const result = isObject(base) ? { ...base } : {}
  for (const key of Object.keys(patch)) {
    const value = patch[key]
    if (value === null) delete result[key]
    else if (levels > 1 && isObject(value)) write(result, key, merged(read(result, key), value, levels - 1))
    else if (value !== undefined) write(result, key, value)
  }
  return result
}
