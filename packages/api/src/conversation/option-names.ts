// What the agent called the options of its permission requests. The runtime's record of an answer has only the id.

import { PERMISSION } from "../agent/requests.js"
import type { HistoryEntry, TurnAnswer } from "../runtime/wire.js"

/** A request of an agent, with its place in the journal. */
export interface AgentRequest {
  method: string
  params: unknown
  position?: number
}

export class OptionNames {
  /** The options of each request, by its position. They are as the agent sent them, so they may be anything. */
  readonly #options = new Map<number, unknown[]>()

  note({ method, params, position }: AgentRequest): void {
    const { options } = Object(params)
    if (method === PERMISSION && position !== undefined && Array.isArray(options)) this.#options.set(position, options)
  }

  noteStored({ line, position }: HistoryEntry): void {
    if (line.includes(PERMISSION)) this.note({ ...JSON.parse(line), position })
  }

  /** Null for a questionnaire, if no option was chosen, and if the request is not among the frames that were read. */
  chosenIn({ questionId, choice }: TurnAnswer): string | null {
    // The runtime makes a question's id from the position of its request.
    const position = Number(/^q(\d+)-/.exec(questionId)?.[1])
    const option = this.#options.get(position)?.find((option) => Object(option).optionId === choice)
    const { name } = Object(option)
    return typeof name === "string" ? name : null
  }
}
