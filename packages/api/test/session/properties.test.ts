/** What holds for every stream of updates. FOLD_SEED and FOLD_RUNS try other streams, and more of them. */

import { execFileSync } from "node:child_process"
import { existsSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { isDeepStrictEqual } from "node:util"
import fc from "fast-check"
import { expect, test, vi } from "vitest"
import { applyUpdate, createSession, SessionStore, textOf, turns } from "../../src/session/index.js"
import { frozen, policyOf, recorded, run, viaJson } from "./script.js"
import { policy, script, updates } from "./streams.js"

const numRuns = Number(process.env.FOLD_RUNS ?? 300)
fc.configureGlobal({ seed: Number(process.env.FOLD_SEED ?? 1), numRuns })
vi.setConfig({ testTimeout: 400 * numRuns })

const holds = (...args) => fc.assert(fc.property(...args))
const fold = (all, from = createSession("s", "/")) =>
  all.reduce((session, update) => applyUpdate(session, update, { now: () => 1 }), from)

const cuts = fc.array(fc.nat(40), { maxLength: 12 })
function cut(whole, at) {
  const bounds = [0, ...at.toSorted((a, b) => a - b), whole.length]
  return bounds.slice(1).map((end, i) => whole.slice(bounds[i], end))
}

test("how text is cut into chunks changes nothing, even inside a surrogate pair", () => {
  const kind = fc.constantFrom("user_message_chunk", "agent_message_chunk", "agent_thought_chunk")
  const text = fc.string({ unit: "binary", minLength: 1, maxLength: 20 })
  holds(updates, kind, fc.option(fc.constant("new")), text, cuts, (before, sessionUpdate, messageId, text, at) => {
    const chunks = (parts) => parts.map((text) => ({ sessionUpdate, messageId, content: { type: "text", text } }))
    expect(fold(chunks(cut(text, at)), fold(before))).toEqual(fold(chunks([text]), fold(before)))
    expect(textOf(fold(chunks(cut(text, at))).items[0].content)).toBe(text)
  })
})

test("how terminal bytes are cut into chunks changes nothing, even if they are not UTF-8", () => {
  const piece = fc.oneof(fc.string({ unit: "binary", maxLength: 3 }), fc.uint8Array({ maxLength: 3 }))
  holds(fc.array(piece), cuts, (pieces, at) => {
    const bytes = Buffer.concat([...pieces, "."].map((each) => Buffer.from(each)))
    const chunk = (part) => ({ sessionUpdate: "terminal_output_chunk", terminalId: "t", data: part.toString("base64") })
    expect(fold(cut(bytes, at).map(chunk)).terminals.t.output).toBe(bytes.toString())
  })
})

test("a JSON round trip at any point changes nothing", () => {
  holds(script, ({ policy, steps }) => {
    const timed = steps.map((step, i) => ({ at: 10 * i, ...step }))
    const tripped = timed.flatMap((step) => [step, { do: "roundTrip" }])
    expect(run({ policy, steps: tripped })).toEqual(run({ policy, steps: timed }))
  })
})

test("no stream mutates its input or a former session, and each keeps the invariants", () => {
  holds(script, (script) => {
    let former = []
    run(script, (_, { session, turns: derived }) => {
      const { items } = session
      expect(items.every((item, i) => i === 0 || item.at > items[i - 1].at)).toBe(true)
      expect(new Set(items.map((item) => `${item.kind} ${item.id}`)).size).toBe(items.length)

      const size = (entries) => entries.reduce((sum, entry) => sum + 1 + size(entry.children ?? []), 0)
      expect(derived.reduce((sum, turn) => sum + size(turn.entries) + (turn.prompt ? 1 : 0), 0)).toBe(items.length)
      expect(derived.flatMap((turn) => turn.entries).filter((entry) => entry.kind === "user")).toEqual([])
      expect(derived).toEqual(turns(viaJson(session), policyOf(script.policy)))

      const same = derived.map((turn) => former.find((old) => JSON.stringify(old) === JSON.stringify(turn)) ?? turn)
      const rebuilt = _.history || _.do === "beginReplay"
      if (!rebuilt) expect(derived.filter((turn, i) => turn !== same[i])).toEqual([])
      former = derived
    })
  })
})

test("no JSON value makes it throw", () => {
  holds(updates, fc.jsonValue(), fc.nat(), (all, value, index) => {
    const damaged = all.map((update) => ({
      ...update,
      [Object.keys(update).at(index % Object.keys(update).length)]: value,
    }))
    expect(() => turns(fold([value, ...damaged], fold(all)))).not.toThrow()
  })
})

test("a former session can be folded again, whatever was made of it since", () => {
  holds(updates, updates, updates, (start, one, other) => {
    const base = fold(start)
    turns(base)
    const first = fold(one, base)
    turns(first)
    const expected = fold(other, viaJson(base))
    const again = fold(other, base)
    expect([again, turns(again)]).toEqual([expected, turns(expected)])
    for (const session of [first, base, fold(one, again)]) expect(turns(session)).toEqual(turns(viaJson(session)))
  })
})

test("history, in pages of any size, gives what watching gave", () => {
  holds(policy, updates, cuts, (policy, all, at) => {
    const steps = all.flatMap((update, i) => (update.sessionUpdate === "replay_complete" ? [] : { at: 10 * i, update }))
    const pages = cut(steps, at).map((history) => ({ history }))
    expect(run({ policy, steps: pages })).toEqual(run({ policy, steps }))
  })
})

test("updates accepted together give the session and the turns that they give one by one", () => {
  holds(policy, updates, cuts, (policy, all, at) => {
    const [single, batched] = [0, 1].map(() => new SessionStore({ ...policyOf(policy), now: () => 1 }))
    for (const store of [single, batched]) store.set(createSession("s", "/"))
    for (const batch of cut(all, at)) {
      for (const update of batch) single.accept("s", update)
      expect(frozen(batched.acceptAll("s", batch))).toEqual(single.get("s"))
      expect(frozen(batched.turns("s"))).toEqual(turns(viaJson(single.get("s")), policyOf(policy)))
    }
  })
})

test("lines that differ only in one text, whichever field holds it, fold together as they do one by one", () => {
  const text = fc.constantFrom("", "a", "b", '"', "\\", "\ud83d", "\ude42", 'a","messageId":"m', "ignored")
  const chunk = (text, more) => ({ sessionUpdate: "agent_message_chunk", content: { type: "text", text }, ...more })
  const line = (update) => JSON.stringify({ method: "session/update", params: { update } })
  const form = fc.constantFrom(
    (text) => line(chunk(text)),
    (text) => line(chunk(text, { messageId: "a", sessionUpdate: "agent_thought_chunk" })),
    (text) => line(chunk(text, { sessionUpdate: "user_message_chunk" })),
    (text) => line(chunk("a", { _meta: { text } })),
    (text) => line(chunk("", { content: { type: "text", text, annotations: {} } })),
    (text) => line(chunk("%")).replace("%", text),
  )
  const policy = { now: () => 1, ignores: (update) => update.content?.text === "ignored" }
  holds(updates, fc.array(fc.tuple(form, fc.array(text))), (before, runs) => {
    const lines = runs.flatMap(([form, texts]) => texts.map(form))
    const [watched, stored] = [new SessionStore(policy), new SessionStore(policy)]
    for (const store of [watched, stored]) store.set(fold(before))
    const entries = recorded(lines.map((line) => ({ at: 1, line })))
    for (const entry of entries) watched.acceptHistory("s", [{ ...entry, sequence: 0 }])
    expect(stored.acceptHistory("s", entries)).toEqual(watched.get("s"))
  })
})

test("TypeScript and Rust agree", () => {
  const name = `../../../../target/debug/examples/fold_scripts${process.platform === "win32" ? ".exe" : ""}`
  const program = fileURLToPath(new URL(name, import.meta.url))
  if (!existsSync(program)) throw new Error("build it first: cargo build --workspace --example fold_scripts")
  const inRust = (scripts) => {
    const input = scripts.map((each) => JSON.stringify(each)).join("\n")
    const output = execFileSync(program, { input, encoding: "utf8", maxBuffer: 2 ** 30 })
    return output
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line))
  }
  // One process for all the samples. Only a difference is worth one for each, to shrink it.
  const scripts = fc.sample(script, { numRuns: 3 * numRuns })
  const outcomes = inRust(scripts)
  const differing = scripts.find((each, i) => !isDeepStrictEqual(outcomes[i], viaJson(run(each))))
  if (!differing) return
  const agree = (each) => void expect(inRust([each])[0]).toEqual(viaJson(run(each)))
  const { policy, steps } = differing
  fc.assert(
    fc.property(fc.subarray(steps), (steps) => agree({ policy, steps })),
    { examples: [[steps]] },
  )
  agree(differing)
})
