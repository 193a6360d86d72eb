// The rule behind "allow this command from now on".

import { optionOfKind } from "../agent/options.js"
import type { Rule } from "../runtime/types.js"
import type { ConversationQuestion } from "./types.js"

const MAX_COMMAND_BYTES = 1024
const SHELL = /^(\/bin\/|\/usr\/bin\/)?(sh|bash|zsh|dash|ksh|ash)$/
/** Where a program is expected, a shell reads these as its own syntax. */
const KEYWORD = /^(!|if|then|elif|else|fi|for|while|until|do|done|case|esac|select|function|time|coproc)$/
/** A part of a word in which a shell expands nothing: in single quotes, in double quotes, escaped, or bare. */
const PART = /'([^']*)'|"((?:[^"\\$`]|\\.)*)"|\\(.)|([^\s'"\\$`;&|<>()*?[\]{}~#])/gu
const WORD = new RegExp(`(?:${PART.source})+`, "gu")

/**
 * The rule that would allow a permission's command, and the `index` at which it belongs among `rules`. Like every rule,
 * it also allows that command with more arguments. Null if no rule can match, or one of `rules` names the command already.
 */
export function ruleToAllow(
  question: ConversationQuestion,
  rules: readonly Rule[],
): { rule: Rule & { command: string }; index: number } | null {
  if (question.kind !== "permission" || (question.toolKind ?? "execute") !== "execute") return null
  if (question.command === null || !optionOfKind(question.params, "allow_once")) return null
  const command = withoutShell(question.command.trim())
  const words = wordsOf(command)
  if (!words || utf8Length(command) > MAX_COMMAND_BYTES) return null

  const isForCommands = (rule: Rule) => (rule.kind ?? "execute") === "execute"
  // No command gets past a rule that stops them all. The rules before that one keep their say.
  const stop = rules.findIndex((rule) => isForCommands(rule) && rule.then !== "allow" && rule.command === undefined)
  const index = stop === -1 ? rules.length : stop
  if (rules.slice(0, index).some((rule) => isForCommands(rule) && names(rule, words))) return null
  return { rule: { kind: "execute", command, then: "allow" }, index }
}

/** The words of one program with its arguments, or null if a shell could make anything else of the line. */
function wordsOf(line: string): string[] | null {
  if (/(?!\t)[\p{Cc}\p{Cs}]/u.test(line) || !/^[ \t]*$/.test(line.replace(WORD, ""))) return null
  const words = (line.match(WORD) ?? []).map((word) =>
    word.replace(PART, (_, single, double, escaped, bare) => {
      return single ?? double?.replace(/\\([$`"\\])/g, "$1") ?? escaped ?? bare
    }),
  )
  const [program] = words
  return program && !program.includes("=") && !KEYWORD.test(program) ? words : null
}

/** Agents wrap their commands in `bash -lc`, which rules see through. */
function withoutShell(line: string): string {
  const [shell = "", flags = "", script = "", ...rest] = wordsOf(line) ?? []
  const isWrapped = SHELL.test(shell) && /^-l?c$/.test(flags) && rest.length === 0
  return isWrapped && wordsOf(script) ? script.trim() : line
}

/** An `allow` rule names the words that a command begins with. Any other may find its words anywhere, in their order. */
function names({ command, then }: Rule, words: string[]): boolean {
  const wanted = wordsOf(command ?? "")
  if (!wanted) return false
  if (then === "allow") return wanted.every((word, index) => word === words[index])
  const bare = (word: string) => word.replace(/^.*\//, "").toLowerCase()
  const missing = wanted.map(bare)
  for (const word of words.flatMap((word) => word.split(/[\s;&|()]+/))) {
    if (bare(word) === missing[0]) missing.shift()
  }
  return missing.length === 0
}

function utf8Length(text: string): number {
  return encodeURIComponent(text).replace(/%../g, "%").length
}
