/// <reference lib="esnext.disposable" preserve="true" />

// What a test's script is given, and what it can make its agent do.

import type * as acp from "@agentclientprotocol/sdk/unstable"

/** Plays one turn, in the test's own process. The turn ends when it returns; a string that it returns is said last. */
export type AgentScript = (turn: ScriptedTurn) => unknown

/** A tool call to show. Nothing is run, and no file is touched. */
export interface ScriptedTool {
  /** By default its command, or else its kind and paths. */
  title?: string
  /** By default `execute` if it has a command, and else `other`. */
  kind?: acp.ToolKind
  command?: string
  /** The files that it would touch. A relative path starts from the session's directory. */
  paths?: string[]
  /** The text of its result. */
  output?: string
  /** Whether it ends as `failed` although it was run. */
  fails?: boolean
}

/** What a part of a turn has used. */
export interface ScriptedUsage {
  inputTokens?: number
  outputTokens?: number
  /** In US dollars. */
  cost?: number
}

/** One turn of a scripted agent. Its functions work without their `this`, and send nothing once the turn is over. */
export interface ScriptedTurn {
  /** The prompt's text blocks, joined by line breaks. */
  readonly prompt: string
  /** The prompt as it came. */
  readonly content: acp.ContentBlock[]
  /** The session's earlier prompts, oldest first, also those that an earlier process of the agent was given. */
  readonly history: string[]
  readonly sessionId: string
  readonly cwd: string
  /** The values that this process of the agent was given for its options, by `configId`. It takes any. */
  readonly options: Record<string, string | boolean>
  /** Aborts when the turn is cancelled or times out, or its agent is stopped. The turn is then over. */
  readonly signal: AbortSignal
  /** Streams a chunk of the answer. */
  say(text: string): void
  /** Streams a chunk of reasoning. */
  think(text: string): void
  /** Shows a tool call that needs no permission. */
  tool(tool: ScriptedTool): void
  /** Shows a tool call, asks for permission to run it, and tells whether that was given. */
  ask(tool: ScriptedTool): Promise<boolean>
  /** Writes a file, and the folders that lead to it. The path starts from `cwd`. It shows nothing, as a shell would not. */
  write(path: string, content: string | Uint8Array): void
  /** Removes a file or a folder in the same way. */
  remove(path: string): void
  /** Asks the user to fill in a form. Gives the values, or null if the user declines or the turn is cancelled. */
  questionnaire(
    message: string,
    fields: Record<string, acp.ElicitationPropertySchema>,
  ): Promise<Record<string, acp.ElicitationContentValue> | null>
  /** Adds to the turn's `usage` and `cost`. */
  spend(usage: ScriptedUsage): void
  /** Sends any update of ACP v1, such as a plan. */
  update(update: acp.SessionUpdate): void
  /** Resolves when `signal` aborts. */
  untilCancelled(): Promise<void>
  /** Ends the turn and the script with a stop reason, such as `refusal` or `max_tokens`. */
  end(stopReason: acp.StopReason): never
  /** Ends the turn and the script with an error, as when the model fails. The code -32000 asks for a login. */
  fail(message: string, code?: number): never
  /** Ends the script, and has the agent's process write `stderr` and exit with `exitCode`, which is 1 by default. */
  crash(stderr?: string, exitCode?: number): never
}
