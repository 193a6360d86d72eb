// What a UI says of a command and of a failed turn.

import { execFileSync } from "node:child_process"
import { expect, test } from "vitest"
import { commandOf, failureOf, type MessageItem, type Turn } from "../src/index.js"

test.skipIf(process.platform === "win32")("a shell reads a quoted command as the same words", () => {
  const words = ["my old build", "", "it's", "$HOME", "a\nb", "*", "~", "文件", "--flag=1"]
  const line = commandOf({ command: ["printf", "%s\\0", ...words] }) ?? ""
  expect(execFileSync("sh", ["-c", line], { encoding: "utf8" }).split("\0")).toEqual([...words, ""])
})

test("a command is quoted only where it must be", () => {
  expect(commandOf({ command: ["rm", "-r", "my old build"] })).toBe("rm -r 'my old build'")
  expect(commandOf({ command: "ls | wc" })).toBe("ls | wc")
  expect([null, "ls", { command: [{}] }].map(commandOf)).toEqual([null, null, null])
})

function failed(message: string, said = "Working on it."): Turn {
  const content = [{ type: "text" as const, text: said }]
  const last: MessageItem = { kind: "assistant", id: "1", at: 0, replayed: false, _meta: null, echo: null, content }
  const error = { stopReason: "error", error: { code: -32603, message }, meta: null }
  return { prompt: null, entries: [last], usage: null, startedAt: 0, endedAt: 1, error }
}

test.each([
  ['Internal error: API Error: 400 {"type":"error","error":{"message":"too long"}}', "API Error: 400 too long"],
  [JSON.stringify([{ error: { message: JSON.stringify({ error: { message: "quota" } }) } }]), "quota"],
  ['status 429: {"detail":"slow down"}, url: /v1', "status 429: slow down, url: /v1"],
  ["expected { or }", "expected { or }"],
  ['bad {"field":1}', 'bad {"field":1}'],
])("the cause of %s is in words", (message, cause) => {
  expect(failureOf(failed(message))).toEqual({ cause, repeatedBy: null })
})

test("a last message that only repeats the error is named", () => {
  const said = 'API Error: 400 {"error":{"message":"too long"}}'
  const turn = failed(`Internal error: ${said}`, said)
  expect(failureOf(turn)?.repeatedBy).toBe(turn.entries[0])
  expect(failureOf({ ...turn, error: null })).toBeNull()
})
