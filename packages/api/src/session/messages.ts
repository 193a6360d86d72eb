/** Folds what the user and the agent say, whole or in chunks. */

import type { ContentBlock } from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { appended, isEmpty } from "./content.js"
import type { Draft } from "./draft.js"
import { resetTo } from "./json.js"
import { advanceQueue, arrival, isOpen, isSynthetic, lastOfTurn, turnForPrompt } from "./lifecycle.js"
import { adopt, repeatsSynthetic } from "./prompts.js"
import { addressed, reusesMessage } from "./reuse.js"
import { block, list, maybe, text, variant } from "./shapes.js"
import type { MessageItem } from "./types.js"

type Kind = MessageItem["kind"]

/** The message that a chunk without an id continues. */
function continued(draft: Draft, kind: Kind): MessageItem | undefined {
  if (kind !== "user") advanceQueue(draft)
  const last = lastOfTurn(draft)
  if (last?.kind !== kind) return undefined
  return kind !== "user" || (last.echo !== "pending" && isOpen(draft)) ? last : undefined
}

/** The user's messages open turns and are named by receipts, so their ids never pass to another. */
function withId(draft: Draft, kind: Kind, id: string): MessageItem | undefined {
  if (kind === "user") return draft.find(kind, id)
  return addressed<MessageItem>(draft, kind, id, (former, isUpdated) => reusesMessage(draft, former, isUpdated))
}

/** The message that a frame is about, made if need be; none for an echo that is shown already. */
function messageFor(draft: Draft, kind: Kind, id: string | null, content: ContentBlock[], synthetic: boolean) {
  const named = id === null ? undefined : withId(draft, kind, id)
  if (named && named.echo !== "pending") return named
  if (kind === "user" && !named && !synthetic && repeatsSynthetic(draft, id, content)) return undefined
  const existing =
    (id === null ? continued(draft, kind) : undefined) ??
    (kind === "user" ? adopt(draft, id, content, named) : undefined)
  if (existing) return existing
  const start = arrival(draft, id ?? draft.freshId(kind), kind === "user" ? turnForPrompt(draft) : undefined)
  const { at, replayed, turn } = start
  // Spelled out, since V8 is many times slower to add fields to a spread, and to copy the result.
  const message: MessageItem = { id: start.id, kind, at, replayed, _meta: null, turn, content: [], echo: null }
  draft.push(message)
  return message
}

export const messageChunk = (kind: Kind) =>
  variant({ messageId: maybe(text), content: block }, (draft, update) => {
    const { messageId = null, content: chunk } = update
    const empty = isEmpty(chunk)
    if (empty && messageId === null) return
    const message = messageFor(draft, kind, messageId, [chunk], kind === "user" && isSynthetic(update))
    if (!message) return
    const _meta = draft.metaAfterChunk(message._meta, update._meta)
    if (empty) draft.patch(message, { _meta })
    else if (message.local?.shown) {
      const local = { ...message.local, shown: false }
      draft.replace(message, { ...message, content: appended(draft, [], chunk), _meta, local })
    } else draft.replace(message, { ...message, content: appended(draft, message.content, chunk), _meta })
  })

export const wholeMessage = (kind: Kind) =>
  variant({ messageId: text, content: maybe(list(block)) }, (draft, update) => {
    const content = resetTo(update.content, [])
    const message = messageFor(draft, kind, update.messageId, content ?? [], isSynthetic(update))
    if (!message) return
    const { local } = message
    const _meta = draft.metaAfter(message._meta, update._meta)
    if (!local || !content) return draft.patch(message, { content, _meta })
    const shown = content.every(isEmpty)
    draft.patch(message, { content: shown ? local.content : content, _meta, local: { ...local, shown } })
  })
