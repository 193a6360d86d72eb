// Saying things to an agent, and reading what it said.

import { type ConversationSnapshot, type PendingRequest, type RuntimeClient, textOf } from "@alwith/api"

/** What the mock model answers to a prompt without a keyword. */
export const GREETING = "Hello from the mock. 你好，世界！ 👋🌍"

/** What the tests say of themselves in a handshake. */
export const INFO = { name: "e2e", version: "1.0" }

/** What an agent says when it counts in `chunks` chunks. */
export const counted = (chunks: number) => Array.from({ length: chunks }, (_, at) => `${at} `).join("")

export const text = (text: string) => [{ type: "text" as const, text }]

/** The id of a permission's option of this kind, such as `allow_once`. Each agent has its own ids. */
export function choose(params: PendingRequest["params"] | unknown, kind: string): string {
  const { options } = params as { options: { kind: string; optionId: string }[] }
  const option = options.find((each) => each.kind === kind)
  if (!option) throw new Error(`no ${kind} among ${JSON.stringify(options)}`)
  return option.optionId
}

/** What the agent said in the last turn. */
export function replyOf({ turns }: Pick<ConversationSnapshot, "turns">): string {
  const entries = turns.at(-1)?.entries ?? []
  return entries.map((entry) => (entry.kind === "assistant" ? textOf(entry.content) : "")).join("")
}

/** Runs a turn, and gives its result with the chunks of text that were streamed. */
export async function turnOf(port: RuntimeClient, agentId: string, sessionId: string, prompt: string) {
  const chunks: string[] = []
  const unsubscribe = await port.onAcpNotification((event) => {
    const { update } = Object(event.params)
    if (event.sessionId === sessionId && update?.sessionUpdate === "agent_message_chunk")
      chunks.push(update.content.text)
  })
  const result = await port.prompt(agentId, sessionId, text(prompt)).finally(unsubscribe)
  return { ...result, chunks, said: chunks.join("") }
}

/** Each turn as a list of lines, such as `user: hello` and `tool: completed`. */
export function outline({ turns }: Pick<ConversationSnapshot, "turns">): string[][] {
  return turns.map(({ prompt, entries }) =>
    [...(prompt ? [prompt] : []), ...entries].map((entry) => {
      if (entry.kind === "tool") return `tool: ${entry.status}`
      const isMessage = entry.kind === "user" || entry.kind === "assistant" || entry.kind === "thought"
      return isMessage ? `${entry.kind}: ${textOf(entry.content)}` : entry.kind
    }),
  )
}
