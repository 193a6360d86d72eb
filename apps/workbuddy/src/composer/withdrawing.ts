/** The ways in which a prompt that was sent returns to the composer, in the window that asked for it. */

import type { Conversation } from "@alwith/api"
import { tabStore } from "../stored"
import { type Content, putAllBack } from "./drafts"
import { giveBack, outgoing } from "./outbox"

type Prompt = { id: string; content: Content }

let underWay = 0
/** Two stops in quick succession both hear of the same prompts. */
const returned = new Set<string>()

/** Stops the turn. The prompts that waited go back into the composer. */
export function stopTurn(chat: Conversation) {
  return emptyQueue(chat, () => chat.cancel())
}

/** Ends the agent. The prompts that waited go back into the composer. */
export function endAgent(chat: Conversation) {
  return emptyQueue(chat, () => chat.stop())
}

export async function withdraw(chat: Conversation, prompt: Prompt) {
  const key = chat.conversationId
  const unsent = outgoing(key).find(({ id, isUnderWay }) => id === prompt.id && !isUnderWay)
  if (unsent) giveBack([unsent], key)
  else await expecting(key, [prompt], async () => ((await chat.withdrawTurn(prompt.id)) ? [prompt] : []))
}

async function emptyQueue(chat: Conversation, action: () => Promise<Prompt[]>) {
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
  const notes = prompts.map(({ id }) => noteOf(key, id))
  for (const note of notes) tabStore.setItem(note, "")
  underWay++
  try {
    takeBack(key, await action())
    for (const note of notes) tabStore.removeItem(note)
  } finally {
    underWay--
  }
}

/** Gives the composer the withdrawn prompts that this window asked for before it was reloaded. */
export function recover(key: string, withdrawn: Prompt[]) {
  // An action gives back its prompts together, and so in order. Snapshots may tell of them one by one.
  if (underWay > 0) return
  const expected = withdrawn.filter(({ id }) => tabStore.getItem(noteOf(key, id)) !== null)
  takeBack(key, expected)
}

function takeBack(key: string, prompts: Prompt[]) {
  const fresh = prompts.filter(({ id }) => !returned.has(noteOf(key, id)))
  putAllBack(key, fresh)
  for (const { id } of fresh) {
    returned.add(noteOf(key, id))
    tabStore.removeItem(noteOf(key, id))
  }
}

function noteOf(key: string, id: string) {
  return `withdrawing:${key}:${id}`
}
