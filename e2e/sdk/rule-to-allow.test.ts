// `ruleToAllow`, checked against the runtime that judges by its rules.

import { join } from "node:path"
import { Conversation, type Rule, ruleToAllow } from "@alwith/api"
import { afterAll, beforeAll, expect, test } from "vitest"
import { Rig, ROOT, until } from "../harness/index.ts"

let rig: Rig
let chat: Conversation
beforeAll(async () => {
  const stage = { command: process.execPath, args: [join(ROOT, "e2e/app/stage-agent.mjs")] }
  rig = await Rig.start({ engines: { stage } })
  chat = await Conversation.open(rig.connect(), { launch: { engine: "stage", cwd: rig.folder() }, checkpoints: false })
})
afterAll(() => rig.dispose())

const ask: Rule = { then: "ask" }

test.each<[command: string | string[], rules: Rule[], offered: string | null, index?: number]>([
  ["npm test", [], "npm test", 0],
  [["rm", "-r", "my old build"], [], "rm -r 'my old build'", 0],
  [["/bin/bash", "-lc", 'echo \'你好; $x\' "a\\"b" c\\ d'], [], 'echo \'你好; $x\' "a\\"b" c\\ d', 0],
  [["bash", "-lc", "cd x && make"], [], "bash -lc 'cd x && make'", 0],
  ["git status", [{ command: "git push", then: "deny" }, ask, { then: "deny" }], "git status", 1],
  ["git status", [{ kind: "edit", then: "ask" }], "git status", 1],
  ["/usr/bin/git -C x push", [{ command: "git push", then: "ask" }], null],
  ...[
    "cd x && make",
    "make > log",
    "CI=1 make",
    "rm *.tmp",
    'echo "$HOME"',
    "echo `id`",
    "make\nrm x",
    "make\u00a0all",
    "echo 'open",
    "time make",
    `echo ${"好".repeat(400)}`,
  ].map((command): [string, Rule[], null] => [command, [], null]),
])("what is offered for %j is what the runtime then allows", async (command, rules, offered, index) => {
  await chat.setRules(rules)
  const turn = await chat.send(`ask to run ${JSON.stringify([command])}`)
  await until(() => chat.snapshot().pending.length > 0)
  const [question = expect.unreachable()] = chat.snapshot().pending
  const offer = ruleToAllow(question, rules)
  if (offer) await chat.setRules(rules.toSpliced(offer.index, 0, offer.rule))
  else await chat.answer(question.key, "no")
  const { answers } = await turn.result
  expect([offer?.rule.command ?? null, offer?.index]).toEqual([offered, index])
  if (offer) expect(answers.map(({ by }) => by)).toEqual([`rules[${index}]`])
})
