// The AI SDK's `ChatTransport` over a conversation: each message of the user is a turn, and each stream follows one.

import type { ChatTransport, FinishReason, UIMessage, UIMessageChunk } from "ai"
import type { Conversation } from "../conversation/conversation.js"
import { resend } from "../conversation/resend.js"
import { newTurnId } from "../conversation/turn.js"
import { describeError, toResponseError } from "../runtime/errors.js"
import { Answer } from "./answer.js"
import { isAnswered, sendApprovals, showsOpenApproval } from "./approvals.js"
import { answeredBy, answerIdOf, messagesOf, UNRECORDED } from "./messages.js"
import { promptOf } from "./prompts.js"

type Chunks = ReadableStream<UIMessageChunk>

/** How a transport treats the conversation's folder. */
export interface ConversationTransportOptions {
  /** Whether regenerating and editing also restore the files that the dropped turns changed; false by default. */
  restoreFiles?: boolean
}

/** What `useChat` takes as its `transport`. One transport serves one chat. */
export class ConversationTransport<Message extends UIMessage = UIMessage> implements ChatTransport<Message> {
  /** A stream that is resumed gives its message from the beginning. */
  readonly resumeStreamIsReplay = true
  readonly #conversation: Conversation
  readonly #restoreFiles: boolean
  /** The turns that the chat shows and has not seen end, oldest first. These are what a stop is for. */
  readonly #unfinished = new Set<string>()
  /** The turn that each open stream follows, by the controller that ends the stream. */
  readonly #streams = new Map<AbortController, string>()
  /** A message has the id of its first turn. These two are for the messages that were sent again. */
  readonly #latestTurns = new Map<string, string>()
  readonly #messageIds = new Map<string, string>()
  #actions: Promise<unknown> = Promise.resolve()
  #resumes = 0

  /** `conversation` comes from `Conversation.open`, and stays yours to close. */
  constructor(conversation: Conversation, { restoreFiles = false }: ConversationTransportOptions = {}) {
    if (conversation.snapshot().runState) throw new TypeError("the conversation must come from Conversation.open")
    this.#conversation = conversation
    this.#restoreFiles = restoreFiles
  }

  /** The conversation so far, for the chat's `messages` or `setMessages`. */
  messages(): Message[] {
    // These messages show how the turns ended that no stream follows.
    const followed = new Set(this.#streams.values())
    for (const turnId of this.#unfinished) if (!followed.has(turnId)) this.#unfinished.delete(turnId)
    this.#noteUnfinished()
    return messagesOf(this.#conversation.snapshot(), (turnId) => this.#messageIdOf(turnId)) as Message[]
  }

  /** Called by the chat for a new message, an edit, a regeneration, or answered approvals. */
  async sendMessages(request: Parameters<ChatTransport<Message>["sendMessages"]>[0]): Promise<Chunks> {
    const { trigger, messageId, abortSignal } = request
    abortSignal?.throwIfAborted()
    const messages = [...request.messages]
    const last = messages.at(-1)
    if (last?.role === "user") {
      if (trigger === "regenerate-message") return this.#replace(last, false, abortSignal)
      if (messageId === undefined) return this.#send(last, messages, abortSignal)
      if (messageId === last.id && !messages.some(isAnswered)) return this.#replace(last, true, abortSignal)
    }
    const answer = messages.find(isAnswered) ?? last
    const id = answer && answeredBy(answer)
    if (!id) throw new Error("there is no message of the user to send")
    return this.#stream(this.#turnIdOf(id), abortSignal, () => sendApprovals(this.#conversation, messages))
  }

  /** Called by the chat to resume. It follows the turns that are under way, and gives null if there are none. */
  async reconnectToStream(request: Parameters<ChatTransport<Message>["reconnectToStream"]>[0]): Promise<Chunks | null> {
    this.#resumes++
    this.#noteUnfinished()
    const [turnId] = this.#unfinished
    return turnId === undefined ? null : this.#stream(turnId, request.abortSignal)
  }

  #turnIdOf(messageId: string): string {
    return this.#latestTurns.get(messageId) ?? messageId
  }

  #messageIdOf(turnId: string): string {
    return this.#messageIds.get(turnId) ?? turnId
  }

  #noteUnfinished(): void {
    const { turnId, waiting } = this.#conversation.snapshot()
    if (turnId !== null) this.#unfinished.add(turnId)
    for (const { id } of waiting) this.#unfinished.add(id)
  }

  #send(message: UIMessage, messages: UIMessage[], abortSignal: AbortSignal | undefined): Chunks {
    // It would wait behind the approval, which a chat does not send while it waits.
    if (showsOpenApproval(this.#conversation, messages)) {
      throw new Error("the agent is waiting for an approval; answer that first")
    }
    const prompt = promptOf(message)
    return this.#stream(message.id, abortSignal, async () => {
      await sendApprovals(this.#conversation, messages)
      await this.#conversation.send(prompt, { id: message.id })
    })
  }

  /** Makes the agent forget a message's turn and all after it, and sends the message as a new turn. */
  #replace(message: UIMessage, isEdit: boolean, abortSignal: AbortSignal | undefined): Chunks {
    if (message.id.startsWith(UNRECORDED)) throw new Error("a message of imported history cannot be sent again")
    const conversation = this.#conversation
    const id = newTurnId()
    this.#messageIds.set(id, message.id)
    const dropped = [...this.#unfinished]
    // Their streams would put back the answers that the chat has just removed.
    for (const stream of this.#streams.keys()) stream.abort()

    return this.#stream(id, abortSignal, async () => {
      await this.#stop(dropped)
      await Promise.allSettled(dropped.map((turnId) => conversation.turn(turnId).result))
      const formerId = this.#turnIdOf(message.id)
      const former = conversation.snapshot().turns.find(({ turnId }) => turnId === formerId)
      if (former?.messagesUndone) throw new Error("this message was replaced elsewhere; load the messages again")
      const prompt = promptOf(message, former?.prompt?.content)
      const rewind = { files: this.#restoreFiles }
      if (former) await resend(conversation, formerId, { id, rewind, content: isEdit ? prompt : undefined })
      else await conversation.send(prompt, { id })
      this.#latestTurns.set(message.id, id)
    })
  }

  /** Takes back those of the turns that wait, and cancels the one that runs. */
  async #stop(turnIds: string[]): Promise<void> {
    for (const turnId of turnIds) this.#unfinished.delete(turnId)
    // The last goes first, so that none begins because the one before it has gone. One that was never sent is refused.
    for (const turnId of turnIds.toReversed()) await this.#conversation.withdrawTurn(turnId).catch(() => {})
    const running = this.#conversation.snapshot().turnId
    if (running !== null && turnIds.includes(running)) await this.#conversation.cancel()
  }

  /** Runs the user's actions in their order, so that a stop hits what was sent before it and nothing after. */
  #inOrder(action: () => Promise<void>): Promise<void> {
    const done = this.#actions.then(action)
    this.#actions = done.catch(() => {})
    return done
  }

  #stopOnAbort(): void {
    const resumes = this.#resumes
    const turnIds = [...this.#unfinished]
    // A chat also aborts a stream just before it resumes another, as under React's StrictMode.
    const isResumed = Promise.resolve().then(() => resumes !== this.#resumes)
    void this.#inOrder(async () => {
      if (!(await isResumed)) await this.#stop(turnIds)
    })
  }

  /** A stream that does `action`, and then follows the turn. */
  #stream(turnId: string, abortSignal: AbortSignal | undefined, action?: () => Promise<void>): Chunks {
    const ended = new AbortController()
    const stop = () => this.#stopOnAbort()
    let isCancelled = false
    this.#unfinished.add(turnId)
    abortSignal?.addEventListener("abort", stop)
    return new ReadableStream({
      start: async (controller) => {
        const write = (chunk: UIMessageChunk) => {
          if (!ended.signal.aborted) controller.enqueue(chunk)
        }
        try {
          write({ type: "finish", finishReason: await this.#follow(turnId, write, ended, action) })
        } catch (error) {
          write({ type: "error", errorText: describeError(toResponseError(error)) })
        }
        abortSignal?.removeEventListener("abort", stop)
        this.#streams.delete(ended)
        if (!isCancelled) controller.close()
      },
      cancel: () => {
        isCancelled = true
        ended.abort()
      },
    })
  }

  /** Follows a turn, and then the unfinished ones that have no stream of their own, as after a reload. */
  async #follow(
    turnId: string,
    write: (chunk: UIMessageChunk) => void,
    ended: AbortController,
    action?: () => Promise<void>,
  ): Promise<FinishReason> {
    const answer = new Answer(this.#conversation, turnId, answerIdOf(this.#messageIdOf(turnId)), write)
    this.#streams.set(ended, turnId)
    let finishReason: FinishReason
    try {
      if (action) await this.#inOrder(action)
      const result = await answer.follow(ended.signal)
      if (!result) return "tool-calls"
      const wasStoppedHere = !this.#unfinished.delete(turnId)
      if (result.state === "withdrawn" && !wasStoppedHere) {
        throw new Error("the message was taken back before the agent got it")
      }
      finishReason = answer.finishReason(result)
    } catch (error) {
      answer.show()
      if (this.#conversation.snapshot().turnId !== turnId) this.#unfinished.delete(turnId)
      throw error
    }
    const followed = new Set(this.#streams.values())
    const next = [...this.#unfinished].find((id) => !followed.has(id))
    return next === undefined ? finishReason : this.#follow(next, write, ended)
  }
}
