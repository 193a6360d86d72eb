// Plays one turn of a script as ACP messages.

import { randomUUID } from "node:crypto"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname, isAbsolute, relative, resolve, sep } from "node:path"
import * as acp from "@agentclientprotocol/sdk/unstable"
import type { AgentScript, ScriptedTool, ScriptedTurn, ScriptedUsage } from "./script.js"

const INTERNAL_ERROR = -32603
const CONTEXT_TOKENS = 200_000

const PERMISSIONS: acp.PermissionOption[] = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "always", name: "Always allow", kind: "allow_always" },
  { optionId: "deny", name: "Deny", kind: "reject_once" },
]

/** What an agent remembers from one process to the next. */
export interface Session {
  sessionId: string
  cwd: string
  prompts: string[]
  /** What `session/load` replays. */
  updates: acp.SessionUpdate[]
  tokens: number
  cost: number
}

/** What a turn needs of its agent. */
export interface TurnSetting {
  client: acp.AgentContext
  session: Session
  options: Record<string, string | boolean>
  signal: AbortSignal
  /** Takes what the script threw, and gives the message that the turn fails with. */
  report(error: unknown): string
}

/** Unwinds a script that has ended its own turn. */
class TurnEnded extends Error {}

export class Turn {
  readonly #setting: TurnSetting
  #usage: acp.Usage | undefined
  #isOver = false
  #respond: (response: acp.PromptResponse | acp.RequestError) => void = () => {}

  constructor(setting: TurnSetting) {
    this.#setting = setting
  }

  /** Gives the response to the prompt. A cancel does not wait for the script, which may be waiting for the test. */
  async play(script: AgentScript, content: acp.ContentBlock[]): Promise<acp.PromptResponse> {
    const response = await new Promise<acp.PromptResponse | acp.RequestError>((respond) => {
      this.#respond = respond
      this.#setting.signal.addEventListener("abort", () => this.#end("cancelled"))
      void this.#run(script, content)
    })
    if (response instanceof acp.RequestError) throw response
    return response
  }

  async #run(script: AgentScript, content: acp.ContentBlock[]): Promise<void> {
    const { session, signal, report } = this.#setting
    const turn = this.#forScript(content)
    session.prompts.push(turn.prompt)
    for (const block of content) session.updates.push({ sessionUpdate: "user_message_chunk", content: block })
    try {
      const answer = await script(turn)
      if (typeof answer === "string") turn.say(answer)
      this.#end("end_turn")
    } catch (error) {
      const wasAborted = signal.aborted && Object(error).name === "AbortError"
      if (!wasAborted && !(error instanceof TurnEnded)) this.#fail(report(error), INTERNAL_ERROR)
    }
  }

  #forScript(content: acp.ContentBlock[]): ScriptedTurn {
    const { session, options, signal } = this.#setting
    const cancelled = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()))
    return {
      prompt: content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n"),
      content,
      history: [...session.prompts],
      sessionId: session.sessionId,
      cwd: session.cwd,
      options: { ...options },
      signal,
      say: (text) => this.#update({ sessionUpdate: "agent_message_chunk", content: textBlock(text) }),
      think: (text) => this.#update({ sessionUpdate: "agent_thought_chunk", content: textBlock(text) }),
      tool: (tool) => this.#finishTool(this.#beginTool(tool), tool),
      ask: (tool) => this.#ask(tool),
      write: (path, content) => this.#write(path, content),
      remove: (path) => this.#remove(path),
      questionnaire: (message, fields) => this.#questionnaire(message, fields),
      spend: (usage) => this.#spend(usage),
      update: (update) => this.#update(update),
      untilCancelled: () => cancelled,
      end: (stopReason) => {
        this.#end(stopReason)
        throw new TurnEnded("the script has ended its turn")
      },
      fail: (message, code = INTERNAL_ERROR) => {
        this.#fail(message, code)
        throw new TurnEnded("the script has failed its turn")
      },
      crash: (stderr = "", exitCode = 1) => {
        this.#notify("_relay/exit", { stderr, exitCode })
        this.#isOver = true
        throw new TurnEnded("the script has crashed its agent")
      },
    }
  }

  #end(stopReason: acp.StopReason): void {
    this.#finish({ stopReason, usage: this.#usage })
  }

  #fail(message: string, code: number): void {
    this.#finish(new acp.RequestError(code, message))
  }

  #finish(response: acp.PromptResponse | acp.RequestError): void {
    if (!this.#isOver) this.#respond(response)
    this.#isOver = true
  }

  #notify(method: string, params: unknown): void {
    // It fails only if the agent's process is gone, which `signal` tells the script.
    if (!this.#isOver) this.#setting.client.notify(method, params).catch(() => {})
  }

  #update(update: acp.SessionUpdate): void {
    const { session } = this.#setting
    if (this.#isOver) return
    // Copied here, so that what cannot be sent throws in the script.
    const copy = JSON.parse(JSON.stringify(update))
    session.updates.push(copy)
    this.#notify("session/update", { sessionId: session.sessionId, update: copy })
  }

  /** Gives null if the turn is over before the answer comes. */
  async #request<Response>(method: string, params: object): Promise<Response | null> {
    const { client, session } = this.#setting
    if (this.#isOver) return null
    try {
      return await client.request<Response>(method, { sessionId: session.sessionId, ...params })
    } catch (error) {
      if (this.#isOver) return null
      throw error
    }
  }

  #beginTool({ command, paths = [], kind = command ? "execute" : "other", title }: ScriptedTool): acp.ToolCall {
    const call: acp.ToolCall = {
      toolCallId: randomUUID(),
      title: title ?? command ?? [kind, ...paths].join(" "),
      kind,
      status: "pending",
      locations: paths.map((path) => ({ path: resolve(this.#setting.session.cwd, path) })),
      rawInput: { command },
    }
    this.#update({ sessionUpdate: "tool_call", ...call })
    return call
  }

  #finishTool({ toolCallId }: acp.ToolCall, { output, fails }: ScriptedTool): void {
    this.#update({
      sessionUpdate: "tool_call_update",
      toolCallId,
      status: fails ? "failed" : "completed",
      content: output === undefined ? [] : [{ type: "content", content: textBlock(output) }],
    })
  }

  async #ask(tool: ScriptedTool): Promise<boolean> {
    const toolCall = this.#beginTool(tool)
    const params = { toolCall, options: PERMISSIONS }
    const response = await this.#request<acp.RequestPermissionResponse>("session/request_permission", params)
    const isAllowed = response?.outcome.outcome === "selected" && response.outcome.optionId !== "deny"
    this.#finishTool(toolCall, isAllowed ? tool : { fails: true })
    return isAllowed
  }

  #write(path: string, content: string | Uint8Array): void {
    const file = inFolder(this.#setting.session.cwd, path)
    if (this.#isOver) return
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, content)
  }

  #remove(path: string): void {
    const file = inFolder(this.#setting.session.cwd, path)
    if (!this.#isOver) rmSync(file, { recursive: true })
  }

  async #questionnaire(message: string, properties: Record<string, acp.ElicitationPropertySchema>) {
    const params = { mode: "form", message, requestedSchema: { type: "object", properties } }
    const response = await this.#request<{ action: string } & acp.ElicitationAcceptAction>("elicitation/create", params)
    return response?.action === "accept" ? (response.content ?? {}) : null
  }

  #spend({ inputTokens = 0, outputTokens = 0, cost }: ScriptedUsage): void {
    const { session } = this.#setting
    if (this.#isOver) return
    this.#usage ??= { inputTokens: 0, outputTokens: 0, totalTokens: 0 }
    this.#usage.inputTokens += inputTokens
    this.#usage.outputTokens += outputTokens
    this.#usage.totalTokens += inputTokens + outputTokens
    session.tokens += inputTokens + outputTokens
    session.cost += cost ?? 0
    // ACP reports the cost of the whole session.
    const total = cost === undefined ? undefined : { amount: session.cost, currency: "USD" }
    this.#update({ sessionUpdate: "usage_update", used: session.tokens, size: CONTEXT_TOKENS, cost: total })
  }
}

/** A script runs on a developer's own machine, where a slip in a path must not cost other files. */
function inFolder(cwd: string, path: string): string {
  const file = resolve(cwd, path)
  const inner = relative(cwd, file)
  if (inner === "" || inner.split(sep)[0] === ".." || isAbsolute(inner)) {
    throw new RangeError(`${JSON.stringify(path)} does not lie in the agent's folder, ${cwd}`)
  }
  return file
}

function textBlock(text: string): acp.ContentBlock {
  if (typeof text !== "string") throw new TypeError(`an agent's text must be a string, not ${typeof text}`)
  return { type: "text", text }
}
