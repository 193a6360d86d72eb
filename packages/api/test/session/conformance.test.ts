/** The fold against the shared vectors, and against ACP's list of update variants. */

import { createRequire } from "node:module"
import { describe, expect, test } from "vitest"
import { applyUpdate, createSession } from "../../src/session/index.js"
import { run, vectorFiles } from "./script.js"

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value)

/** `actual` with only the object keys that `expected` names. */
function cutTo(expected, actual) {
  if (Array.isArray(expected) && Array.isArray(actual)) return actual.map((each, i) => cutTo(expected[i], each))
  if (!isObject(expected)) return actual
  if ("$exactly" in expected) return { $exactly: actual }
  const keys = Object.keys(expected)
  if (!isObject(actual) || keys.length === 0) return actual
  return Object.fromEntries(keys.map((key) => [key, cutTo(expected[key], actual[key])]))
}

const check = (expected, actual) => expect(cutTo(expected, actual)).toEqual(expected)

describe.each(vectorFiles)("$file", ({ vectors }) => {
  for (const vector of vectors) {
    test(vector.name, () =>
      check(
        vector.expect,
        run(vector, (step, outcome) => step.expect && check(step.expect, outcome)),
      ),
    )
  }
})

describe.each(["v1/schema", "v1/schema.unstable", "v2/schema", "v2/schema.unstable"])("ACP's %s", (name) => {
  const { SessionUpdate } = createRequire(import.meta.url)(`@agentclientprotocol/sdk/schema/${name}.json`).$defs
  const variants = (SessionUpdate.oneOf ?? SessionUpdate.anyOf).flatMap(
    (variant) => variant.properties.sessionUpdate.const ?? [],
  )

  test("has no update variant that the fold does not know", () => {
    const isUnknown = (sessionUpdate) => applyUpdate(createSession("s", "/"), { sessionUpdate }).items.length > 0
    expect(variants).toContain("agent_message_chunk")
    expect([...variants, "from_the_future"].filter(isUnknown)).toEqual(["from_the_future"])
  })

  // The vectors are what holds the Rust fold to the schema.
  test("has no update variant without a vector", () => {
    const steps = vectorFiles.flatMap(({ vectors }) => vectors.flatMap((vector) => vector.steps))
    const covered = new Set(steps.map((step) => step.update?.sessionUpdate))
    expect(variants.filter((variant) => !covered.has(variant))).toEqual([])
  })
})
