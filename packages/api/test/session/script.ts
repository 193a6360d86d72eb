/** Runs a script in the format of conformance/README.md. */

import { readdirSync, readFileSync } from "node:fs"
import { expect } from "vitest"
import { createSession, isDiffEntry, policyFor, readDiff, SessionStore, terminalOf } from "../../src/session/index.js"

const directory = new URL("../../../../conformance/session/", import.meta.url)

export const vectorFiles = readdirSync(directory).map((file) => ({
  file,
  vectors: JSON.parse(readFileSync(new URL(file, directory), "utf8")),
}))

export const viaJson = (value) => JSON.parse(JSON.stringify(value))

export function frozen(value) {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) {
    for (const member of Object.values(Object.freeze(value))) frozen(member)
  }
  return value
}

export function policyOf({ engine, toolContent, meta, parentKey, outlivesKey, outlivesName } = {}) {
  return {
    toolContent,
    meta,
    ...(parentKey && { parentOf: ({ _meta }) => (typeof _meta?.[parentKey] === "string" ? _meta[parentKey] : null) }),
    ...((outlivesKey || outlivesName) && {
      outlivesTurn: (tool) => tool._meta?.[outlivesKey] === true || tool.name === outlivesName,
    }),
    ...(engine && policyFor(engine)),
  }
}

export const recorded = (entries, from = 0) =>
  entries.map(({ at, update, line, direction = "in" }, index) => ({
    sequence: from + index,
    recordedAt: at,
    direction,
    line: line ?? JSON.stringify({ jsonrpc: "2.0", method: "session/update", params: { update } }),
  }))

function takeStep(store, step) {
  const id = step.session ?? "s"
  if ("update" in step) store.accept(id, step.update)
  else if (step.history) store.acceptHistory(id, recorded(step.history, step.from))
  else if (step.addPrompt) store.addPrompt(id, step.addPrompt)
  else if (step.acknowledgePrompt) store.acknowledgePrompt(id, step.acknowledgePrompt, step.messageId)
  else if (step.withdrawPrompt) store.withdrawPrompt(id, step.withdrawPrompt)
  else if (step.do === "clearRestoring") store.set({ ...store.get(id), restoring: false })
  else if (step.do === "roundTrip") store.set(viaJson(store.get(id)))
  else if (!step.expect) store[step.do](id)
}

function outcome(store) {
  const session = store.get("s")
  const tools = session.items.filter((item) => item.kind === "tool")
  return {
    session,
    turns: store.turns("s"),
    terminalOf: Object.fromEntries(tools.map((tool) => [tool.id, terminalOf(tool, session.terminals)?.id ?? null])),
    diffs: tools.flatMap((tool) => tool.content.filter(isDiffEntry).map(readDiff)),
    others: Object.fromEntries([...store.sessions].filter(([id]) => id !== "s")),
  }
}

/** The outcome of the script. Its steps and every session are frozen, so that changing one throws. */
export function run(script, afterStep?) {
  let now = 0
  const store = new SessionStore({ ...policyOf(script.policy), now: () => now })
  store.subscribe(frozen)
  store.set(createSession("s", "/project"))
  for (const step of frozen(script.steps)) {
    now = step.at ?? now + 10
    const before = store.get("s")
    takeStep(store, step)
    if (step.unchanged) expect(store.get("s"), JSON.stringify(step)).toBe(before)
    afterStep?.(step, frozen(outcome(store)))
  }
  return outcome(store)
}
