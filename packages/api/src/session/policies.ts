/** Ready policies for the engines that the runtime finds by itself. */

import { isText } from "./guards.js"
import { metaField } from "./json.js"
import type { FoldPolicy } from "./types.js"

/** The conventions that belong to no one engine. */
const standard: FoldPolicy = {
  terminalMeta: "append",
  outlivesTurn: (tool) => metaField(tool._meta, "alwith", "runInBackground") === true,
}

/** A policy for each engine. */
export const policies: Readonly<Record<"claude" | "codex" | "gemini" | "opencode", FoldPolicy>> = {
  claude: {
    ...standard,
    terminalMeta: "replace",
    parentOf(tool) {
      const id = metaField(tool._meta, "claudeCode", "parentToolUseId")
      return typeof id === "string" ? id : null
    },
  },
  codex: standard,
  gemini: {
    ...standard,
    // It replays its preamble, and a mark for each tool's result, as if the user had written them.
    ignores: ({ sessionUpdate, content }) =>
      sessionUpdate === "user_message_chunk" &&
      isText(content) &&
      typeof content.text === "string" &&
      /^(<session_context>.*<\/session_context>|\[Function Response: [^\n]*\])$/s.test(content.text),
  },
  opencode: standard,
}

/** The policy of the engine whose name is part of `engine`, as in `claude-v1`, or one that suits most agents. */
export function policyFor(engine: string | null | undefined): FoldPolicy {
  return Object.entries(policies).find(([name]) => engine?.toLowerCase().includes(name))?.[1] ?? standard
}
