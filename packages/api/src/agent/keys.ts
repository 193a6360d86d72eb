// Makes the ids of questions, requests and turns.

declare const crypto: { getRandomValues(array: Uint32Array): Uint32Array }

/** Counters, request ids and positions all come again, in another process or on another runtime. */
export function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("-")
}
