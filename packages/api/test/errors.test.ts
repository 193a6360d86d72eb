// An error's words for people, by the vectors that the Rust SDK runs too.

import { readFileSync } from "node:fs"
import { expect, test } from "vitest"
import { describeError } from "../src/index.js"

const vectors: { message: string; data: unknown; text: string }[] = JSON.parse(
  readFileSync(new URL("../../../conformance/errors.json", import.meta.url), "utf8"),
)

test.each(vectors)("an error reads $text", ({ message, data, text }) => {
  expect(describeError({ message, data })).toBe(text)
})

test("a long cause is cut between characters", () => {
  expect(describeError({ message: "No", data: "🌍".repeat(5000) })).toBe(`No: ${"🌍".repeat(2000)}…`)
})
