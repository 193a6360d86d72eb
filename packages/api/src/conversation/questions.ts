// The open questions of a conversation, in the shape that a UI draws.

import { type PendingResponse, pendingOf } from "../agent/requests.js"
import type { FindTool } from "../agent/tools.js"
import { reasonOf } from "../runtime/errors.js"
import type { FrameRuntimeClient } from "../runtime/frame-client.js"
import type { ConversationInfo, QuestionInfo } from "../runtime/wire.js"
import type { ConversationQuestion } from "./types.js"

/** What the questions need of their conversation. */
export interface QuestionsHost {
  port: FrameRuntimeClient
  info(): ConversationInfo
  findTool: FindTool
  changed(): void
  failed(error: unknown): void
}

interface Entry {
  /** Its params are null while they are being fetched. */
  info: QuestionInfo
  shown: ConversationQuestion | null
  /** Whether `shown` was made with the tool known. The history that has it may be read after the question. */
  hasTool: boolean
  answering: boolean
}

export class Questions {
  readonly #host: QuestionsHost
  #entries = new Map<string, Entry>()

  constructor(host: QuestionsHost) {
    this.#host = host
  }

  /** Those that wait for an answer, oldest first. */
  get pending(): ConversationQuestion[] {
    return [...this.#entries.values()].flatMap((entry) => (entry.answering ? [] : (this.#show(entry) ?? [])))
  }

  /** Follows a change of the conversation. */
  follow(): void {
    const { questions } = this.#host.info()
    this.#entries = new Map(
      questions.map((info) => [info.questionId, this.#entries.get(info.questionId) ?? this.#add(info)]),
    )
  }

  /** Hides the question at once; it comes back if the runtime refuses. One that is settled already is no failure. */
  async answer(questionId: string, response: PendingResponse, by?: string): Promise<void> {
    const entry = this.#entries.get(questionId)
    if (!entry || entry.answering) return
    entry.answering = true
    this.#host.changed()
    try {
      const { conversationId } = this.#host.info()
      await this.#host.port.conversationAnswer({ conversationId, questionId, response, by })
    } catch (error) {
      if (reasonOf(error) === "request_settled") return
      entry.answering = false
      throw error
    }
  }

  #add(info: QuestionInfo): Entry {
    const entry = { info, shown: null, hasTool: false, answering: false }
    if (info.params === null) this.#fetch(entry).catch(this.#host.failed)
    return entry
  }

  async #fetch(entry: Entry): Promise<void> {
    const { conversationId } = this.#host.info()
    try {
      entry.info = await this.#host.port.conversationQuestion({ conversationId, questionId: entry.info.questionId })
      this.#host.changed()
    } catch (error) {
      if (reasonOf(error) !== "request_settled") throw error
    }
  }

  #show(entry: Entry): ConversationQuestion | null {
    if (entry.hasTool) return entry.shown
    const { questionId, title, kind, command, paths } = entry.info
    const pending = pendingOf(entry.info, questionId, (sessionId, toolId) => {
      const tool = this.#host.findTool(sessionId, toolId)
      entry.hasTool = tool !== undefined
      return tool
    })
    if (pending && (entry.hasTool || !entry.shown)) {
      entry.shown = { ...pending, questionId, title, toolKind: kind, command, paths }
    }
    return entry.shown
  }
}
