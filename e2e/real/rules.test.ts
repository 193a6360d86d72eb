// Rules judge the shell and edit requests of the real agents.

import { existsSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { Conversation, type Rule } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { choose, REAL_AGENTS, Rig } from "../harness/index.ts"

const RULES: Rule[] = [
  { command: "rm", then: "deny" },
  { kind: "execute", command: "touch", then: "allow" },
  { kind: "edit", paths: "cwd", then: "allow" },
]

let rig: Rig
beforeAll(async () => {
  rig = await Rig.start({ real: true })
})
afterAll(() => rig.dispose())

test.each(REAL_AGENTS)("rules judge what %s asks, or leave it to a person", async (engine) => {
  const [cwd, outside] = [rig.folder(), rig.folder()]
  symlinkSync(outside, join(cwd, "out"))
  const chat = await Conversation.open(rig.connect(), { launch: { engine, cwd }, rules: RULES })
  expect(chat.snapshot().rules).toEqual(RULES)
  chat.subscribe(({ pending: [question] }) => {
    if (question) void chat.answer(question.key, choose(question.params, "reject_once"), { by: "person" })
  })
  const whoAnswers = async (prompt: string) => (await (await chat.send(prompt)).result).answers.map(({ by }) => by)
  const has = (file: string) => existsSync(join(cwd, file))

  expect(await whoAnswers("[shell] [with touch 'a b']")).toEqual(["rules[1]"])
  // Gemini describes a long command by other words, but its title must stay the command.
  expect(await whoAnswers(`[shell] [with touch ${"long".repeat(50)}]`)).toEqual(["rules[1]"])
  expect(await whoAnswers("[shell] [with touch c; rm 'a b']")).toEqual(["rules[0]"])
  expect(await whoAnswers("[shell] [with touch c > d]")).toEqual(["person"])
  expect(["a b", "c", "d"].map(has)).toEqual([true, false, false])

  expect(await whoAnswers("[edit]")).toEqual(["rules[2]"])
  // Gemini refuses to follow the link without asking.
  expect(await whoAnswers("[edit] [with out/notes.txt]")).toEqual(engine === "gemini" ? [] : ["person"])
  expect(["notes.txt", "out/notes.txt"].map(has)).toEqual([true, false])

  await chat.setRules([{ then: "deny" }])
  expect(await whoAnswers("[shell] [with touch e]")).toEqual(["rules[0]"])
  expect(has("e")).toBe(false)
  await chat.stop()
})
