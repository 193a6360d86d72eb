/** The ways in which a prompt that was sent returns to the composer, in the window that asked for it. */

import type { Conversation } from "@alwith/api"
import { type Content, putAllBack } from "./drafts"
import { giveBack, outgoing } from "./outbox"

type Prompt = { id: string; content: Content }

/** Stops the turn. */
export function stopTurn(chat: Conversation) {
  return emptyLine(chat, () => chat.cancel())
}

/** Ends the agent. The prompts that waited go back into the composer. */
export function endAgent(chat: Conversation) {
  return emptyLine(chat, () => chat.stop())
}

export async function withdraw(chat: Conversation, prompt: Prompt) {
  const key = chat.conversationId
  const unsent = outgoing(key).find(({ id, isUnderWay }) => id === prompt.id && !isUnderWay)
  if (unsent) giveBack([unsent], key)
  else await expecting(key, [prompt], async () => ((await chat.withdrawTurn(prompt.id)) ? [prompt] : []))
}

async function emptyLine(chat: Conversation, action: () => Promise<Prompt[]>) {
  const key = chat.conversationId
  const unsent = outgoing(key).filter(({ isUnderWay }) => !isUnderWay)
  giveBack(unsent, key)
  const { waiting, turnId } = chat.snapshot()
  const sent = [...waiting, ...outgoing(key)]
  // Without a connection, a needless request would go out later and stop somebody else's turn.
  if (unsent.length > 0 && sent.length === 0 && turnId === null) return
  await expecting(key, sent, action)
}

/** Notes which prompts an action may give back, in case the page is reloaded before it has. */
async function expecting(key: string, prompts: Prompt[], action: () => Promise<Prompt[]>) {
  const names = prompts.map(({ id }) => noteOf(key, id))
  for (const name of names) sessionStorage.setItem(name, "")
  const returned = await action()
  putAllBack(
    key,
    returned.filter(({ id }) => claim(key, id)),
  )
  for (const name of names) sessionStorage.removeItem(name)
}

/** Gives the composer the withdrawn prompts that this window asked for before it was reloaded or lost the answer. */
export function recover(key: string, withdrawn: Prompt[]) {
  const expected = withdrawn.filter(({ id }) => sessionStorage.getItem(noteOf(key, id)) !== null)
  putAllBack(
    key,
    expected.filter(({ id }) => claim(key, id)),
  )
}

const claimed = new Set<string>()

/** True only the first time, since both the action's result and the snapshot tell of a withdrawal. */
function claim(key: string, id: string) {
  const name = noteOf(key, id)
  sessionStorage.removeItem(name)
  if (claimed.has(name)) return false
  claimed.add(name)
  return true
}

function noteOf(key: string, id: string) {
  return `withdrawing:${key}:${id}`
}
