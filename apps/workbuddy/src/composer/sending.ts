/** The way of a prompt from the composer to the runtime. It arrives exactly once, or returns to the composer. */

import {
  Conversation,
  type ConversationSnapshot,
  describeError,
  type FrameRuntimeClient,
  type OpenConversationOptions,
  reasonOf,
  WebSocketRuntimeClient,
} from "@alwith/api"
import { OPTIONS } from "../chat"
import { newId } from "../ids"
import { show, shown } from "../shell/route"
import { showEnd } from "../transcript/Scroller"
import { eraseUnusedImages } from "./attachments"
import { type Content, moveDraft, writtenText } from "./drafts"
import { forget, giveBack, isOutgoing, keep, leftOver, type Outgoing, onOutboxChange, outgoing } from "./outbox"
import { t } from "./words"

/** A prompt that a former page left longer ago than this would come as a surprise, so it is not sent. */
const FRESH_MS = 120_000
const DISCONNECTED = -32001

let runtime: FrameRuntimeClient
/** The last delivery to each conversation. The next waits for it, which keeps the order. */
const deliveries = new Map<string, Promise<void>>()

/** Names the runtime that prompts go to, and takes up what former pages left unsent. */
export function startSending(port: FrameRuntimeClient) {
  if (port === runtime) return
  runtime = port
  resume().catch(reportError)
  eraseUnusedImages().catch(() => {})
}

type Named = Pick<ConversationSnapshot, "conversationId" | "title" | "labels">

/** Sends a prompt. It is in the outbox until the runtime has it or the composer has it back. */
export function send(conversation: Named, content: Content) {
  post(conversation.conversationId, content)
  labelIfUnnamed(conversation, content)
}

/** The same for a conversation that is still opening, of which only the id is known. */
export function sendEarly(conversationId: string, content: Content) {
  post(conversationId, content)
  runtime.conversationGet({ conversationId }).then(
    (conversation) => labelIfUnnamed(conversation, content),
    () => {},
  )
}

function post(conversationId: string, content: Content) {
  showEnd()
  deliver({ id: newId(), key: conversationId, content, sentAt: Date.now() })
}

function labelIfUnnamed({ conversationId, title, labels }: Named, content: Content) {
  if (title || labels.firstPrompt) return
  runtime.conversationUpdate({ conversationId, labels: labelsOf(content) }).catch(() => {})
}

/**
 * Makes a conversation with `content` as its first prompt, and gives its id. Without content it starts the agent, so
 * that a model and a mode can be chosen. If it fails, is stopped or the options turn out null, the draft gets the
 * content back; the last two give null.
 */
export async function sendToNew(
  port: FrameRuntimeClient,
  options: OpenConversationOptions | Promise<OpenConversationOptions | null>,
  content: Content,
): Promise<string | null> {
  startSending(port)
  const away = new AbortController()
  addEventListener("hashchange", () => away.abort(), { signal: away.signal })
  try {
    const conversationId = await deliverToNew({ id: newId(), key: "new", content, sentAt: Date.now() }, options)
    if (conversationId === null) return null
    if (content.length === 0) port.conversationWake({ conversationId }).catch(() => {})
    // What was typed meanwhile belongs to this conversation, unless the user has been elsewhere since.
    if (!away.signal.aborted) moveDraft("new", conversationId)
    return conversationId
  } finally {
    away.abort()
  }
}

/** The list shows this label until the conversation has a title. Setting the title would shut out the agent's own. */
function labelsOf(content: Content): Record<string, string> {
  const firstPrompt = [...writtenText(content).slice(0, 400).replace(/\s+/g, " ").trim()].slice(0, 80).join("")
  return firstPrompt ? { firstPrompt } : {}
}

async function deliverToNew(prompt: Outgoing, given: Parameters<typeof sendToNew>[1]) {
  keep(prompt)
  try {
    const options = await given
    if (!options || !isOutgoing(prompt)) return null
    const labels = { ...labelsOf(prompt.content), ...options.labels }
    keep(Object.assign(prompt, { options: { key: `workbuddy-${prompt.id}`, ...options, labels } }))
    const chat = await whenConnected(prompt, () => Conversation.open(runtime, { ...OPTIONS, ...prompt.options }))
    if (!chat) return null
    chat.close()
    if (prompt.content.length === 0) forget(prompt)
    if (isOutgoing(prompt)) deliver(Object.assign(prompt, { key: chat.conversationId, options: undefined }))
    return chat.conversationId
  } finally {
    if (isOutgoing(prompt) && prompt.key === "new") giveBack([prompt], "new")
  }
}

function deliver(prompt: Outgoing) {
  keep(prompt)
  const delivery = Promise.resolve(deliveries.get(prompt.key)).then(() => handOver(prompt))
  deliveries.set(prompt.key, delivery)
}

async function handOver(prompt: Outgoing) {
  const { id, key, content } = prompt
  try {
    await whenConnected(prompt, () => {
      prompt.isUnderWay = true
      return runtime.conversationSend({ conversationId: key, id, prompt: content })
    })
  } catch (error) {
    // With the connection gone for good, the next page finds out whether it arrived.
    if (runtime.closed !== null) return
    // The id is in use if the prompt did arrive before, and has been edited since.
    if (reasonOf(error) !== "id_in_use") {
      const composer = reasonOf(error) === "no_conversation" ? "new" : key
      return giveBack(outgoing(key), composer, t.refused(describeError(error as Error)))
    }
  }
  forget(prompt)
}

/**
 * Makes a request that can be repeated, through any break. None is made while the runtime is out of reach, so until
 * then the prompt can be taken back, and the result is null.
 */
async function whenConnected<Result>(prompt: Outgoing, request: () => Promise<Result>): Promise<Result | null> {
  while (isOutgoing(prompt)) {
    if (runtime instanceof WebSocketRuntimeClient && runtime.connection.status === "reconnecting") {
      await nextChange(runtime)
      continue
    }
    try {
      return await request()
    } catch (error) {
      if (Object(error).code !== DISCONNECTED || runtime.closed !== null) throw error
    }
  }
  return null
}

async function nextChange(socket: WebSocketRuntimeClient) {
  let listeners: (() => void)[] = []
  await new Promise<unknown>((resolve) => {
    listeners = [socket.onConnectionChange(resolve), onOutboxChange(() => resolve(null))]
  })
  for (const unsubscribe of listeners) unsubscribe()
}

async function resume() {
  const unsent: Outgoing[] = []
  for (const { prompt, isWhole } of await leftOver()) {
    const isDue = isWhole && Date.now() - prompt.sentAt < FRESH_MS
    if (isDue && prompt.key !== "new") deliver(prompt)
    else if (isDue && prompt.options) resumeNew(prompt, prompt.options)
    else if (await hasArrived(prompt)) forget(prompt)
    else unsent.push(prompt)
  }
  for (const prompt of unsent.toReversed()) giveBack([prompt], prompt.key, t.notSent)
}

function resumeNew(prompt: Outgoing, options: OpenConversationOptions) {
  deliverToNew(prompt, options).then(
    (conversationId) => conversationId && shown() === null && show(conversationId),
    // The composer has it back, and sending it again tells why.
    () => {},
  )
}

async function hasArrived(prompt: Outgoing) {
  if (prompt.key === "new") return false
  try {
    await runtime.conversationTurn({ conversationId: prompt.key, turnId: prompt.id })
    return true
  } catch (error) {
    if (reasonOf(error) === "no_conversation") prompt.key = "new"
    else if (reasonOf(error) !== "no_turn") throw error
    return false
  }
}
