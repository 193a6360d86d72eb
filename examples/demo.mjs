#!/usr/bin/env node
// One turn with an agent, printed as it streams. The runtime is a child process, reached over its stdio.

import { createInterface } from "node:readline/promises"
import { parseArgs } from "node:util"
import { Conversation, describeError, isContentEntry, isPlanItems, optionOfKind, textOf } from "@alwith/api"
import { ProcessRuntimeClient } from "@alwith/api/node"

const USAGE = "usage: node examples/demo.mjs [--binary PATH] [--engine NAME] [PROMPT]"
const MARKS = { completed: "[x]", in_progress: "[>]" }
const TOOL_LINES = 5

/** Shows control characters instead of sending them, so that an agent cannot steer the terminal. */
const sanitize = (text) => text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd")

let atLineStart = true
function write(text) {
  if (!text) return
  process.stdout.write(sanitize(text))
  atLineStart = text.endsWith("\n")
}

function writeLine(label, text) {
  write(`${atLineStart ? "" : "\n"}${label.padEnd(8)}${text.replaceAll("\n", `\n${" ".repeat(8)}`)}\n`)
}

/** An entry's present state as text, or null for one that is not shown. */
function describe(entry) {
  if (entry.kind === "plan" && isPlanItems(entry.plan)) {
    return entry.plan.entries.map(({ status, content }) => `${MARKS[status] ?? "[ ]"} ${content}`).join("  ")
  }
  if (entry.kind !== "tool") return null
  const output = textOf(entry.content.filter(isContentEntry).map(({ content }) => content)).trimEnd()
  const lines = output ? output.split("\n") : []
  if (lines.length > TOOL_LINES + 1) lines.splice(TOOL_LINES, lines.length, `… ${lines.length - TOOL_LINES} more lines`)
  return [`${entry.title ?? entry.name ?? entry.id}: ${entry.status}`, ...lines].join("\n")
}

const printed = new Map()
const keyOf = ({ kind, id }) => `${kind} ${id}`

/** Prints what is new in a session: the next words of a message, or the next state of a plan or a tool. */
function print({ items }) {
  // A plan keeps its early place in the list, but should not cut into the sentence that came before its change.
  const isBegun = (item) => item.kind === "assistant" && printed.has(keyOf(item))
  for (const item of [...items.filter(isBegun), ...items]) {
    const key = keyOf(item)
    const before = printed.get(key) ?? ""
    const now = item.kind === "assistant" ? textOf(item.content) : describe(item)
    if (!now || now === before) continue
    printed.set(key, now)
    if (item.kind !== "assistant") writeLine(item.kind, now)
    else if (before && now.startsWith(before)) write(now.slice(before.length))
    else write(`${atLineStart ? "" : "\n"}${now}`)
  }
}

/** The user's choice, or null if the input ends first. */
async function ask(options, signal) {
  const terminal = createInterface({ input: process.stdin, output: process.stdout, terminal: false })
  signal.addEventListener("abort", () => terminal.close())
  const question = `${options.map(({ name }, at) => `${at + 1}) ${name}`).join("  ")}  Your choice?`
  writeLine("", question)
  for await (const line of terminal) {
    const option = options[Number(line) - 1]
    if (option) {
      terminal.close()
      return option
    }
    writeLine("", question)
  }
  return null
}

async function decide({ title, options }, engine, signal) {
  writeLine("asks", title)
  if (process.stdin.isTTY) return ask(options, signal)
  // The demo agent only lists a directory. A real one may do anything, so nobody's silence allows it.
  const option = optionOfKind({ options }, engine === "demo" ? "allow_once" : "reject_once")
  writeLine("", `no terminal to ask at, so the answer is: ${option?.name ?? "cancel the turn"}`)
  return option
}

/** Puts the open questions to the user, one at a time. */
function answerQuestions(chat) {
  let asking = null
  chat.subscribe(async ({ pending: [question], engine }) => {
    if (question?.key === asking?.key) return
    asking?.over.abort()
    asking = question && { key: question.key, over: new AbortController() }
    if (!asking) return
    const { key, over } = asking
    if (question.kind !== "permission") return void chat.answer(key, { action: "decline" })
    const option = await decide(question.params, engine, over.signal)
    if (option) chat.answer(key, option.optionId)
    else if (!over.signal.aborted) chat.cancel()
  })
}

async function runTurn(port, engine, prompt) {
  // Checkpoints would go with this runtime's temporary state, before anybody could use them.
  const chat = await Conversation.open(port, { launch: { engine, cwd: process.cwd() }, checkpoints: false })
  // A turn would wait for a login, which this program cannot give.
  await chat.wake().catch((error) => {
    if (!chat.snapshot().login) throw error
    throw new Error(`${engine} wants a login (${describeError(error)}); log in with its own command first`)
  })
  writeLine("engine", engine)
  writeLine("prompt", prompt)
  chat.subscribe(({ session }) => print(session))
  answerQuestions(chat)
  const turn = await chat.send(prompt)
  const { stopReason, error } = await turn.result
  print(chat.snapshot().session)
  writeLine("stop", stopReason ?? "no reason given")
  if (stopReason === "error") throw new Error(error ? describeError(error) : "the turn failed")
}

function readArguments() {
  const options = {
    binary: { type: "string" },
    engine: { type: "string", default: "demo" },
    help: { type: "boolean", short: "h" },
  }
  try {
    const { values, positionals } = parseArgs({ options, allowPositionals: true })
    return { ...values, prompt: positionals.join(" ") || "What is in this directory?" }
  } catch (error) {
    console.error(`demo: ${error.message}\n${USAGE}`)
    process.exit(2)
  }
}

const { binary, engine, prompt, help } = readArguments()
if (help) console.log(USAGE)
else {
  // A reader that has gone, as `head` does, ends this process and with it the runtime.
  process.stdout.on("error", () => process.exit(1))
  const port = new ProcessRuntimeClient({ binary, stderr: "ignore" })
  try {
    await runTurn(port, engine, prompt)
  } catch (error) {
    console.error(sanitize(`${atLineStart ? "" : "\n"}demo: ${describeError(error)}`))
    process.exitCode = 1
  } finally {
    await port.close()
  }
}
