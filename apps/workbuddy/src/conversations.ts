/** This window's conversations, and the hook that draws one. */

import {
  Conversation,
  type ConversationOptions,
  type FrameRuntimeClient,
  type RuntimeLaunch,
  textOf,
} from "@alwith/api"
import { startTransition, useEffect, useState } from "react"
import { type Content, putBack } from "./composer/drafts"

/** How many turns a session opens with, and "Show earlier turns" adds. */
export const TURNS = 15

const OPTIONS: ConversationOptions = {
  info: { name: "workbuddy", title: "WorkBuddy", version: "1" },
  capabilities: { elicitation: { form: {}, url: {} } },
  turns: TURNS,
}

/** A conversation that owns an agent stays open out of sight, so the prompts in its line still go out. */
export class Conversations {
  readonly #open = new Set<Conversation>()

  constructor(readonly port: FrameRuntimeClient) {
    // The line is this page's, and would go with it.
    addEventListener("pagehide", () => this.#open.forEach(withdrawAll))
  }

  async start(launch: RuntimeLaunch) {
    return this.#keep(await Conversation.start(this.port, launch, OPTIONS))
  }

  find(sessionId: string) {
    return [...this.#open].find((conversation) => conversation.sessionId === sessionId)
  }

  /** Starts no agent and takes none from another window, but picks up one that a reload left without an owner. */
  async open(sessionId: string) {
    const conversation = await Conversation.watch(this.port, sessionId, OPTIONS)
    const opened = this.find(sessionId)
    if (opened) {
      conversation.close()
      return opened
    }
    const { agentId, runState } = conversation.snapshot()
    if (agentId !== null && !runState?.owner) conversation.takeOver()
    return this.#keep(conversation)
  }

  /** Sends a prompt. One that fails before the transcript has it goes back into the composer. */
  async send(conversation: Conversation, content: Content) {
    const last = () => conversation.snapshot().turns.at(-1)?.prompt
    const before = last()?.id
    // The agent may give the session a better title later.
    const title = conversation.snapshot().title ? null : /^.{1,80}/u.exec(textOf(content))?.[0]
    if (title) this.port.setSessionTitle(conversation.sessionId, title).catch(() => {})
    if (await act(conversation, () => conversation.prompt(content))) return
    const arrived = last()?.id !== before && textOf(last()?.content ?? []) === textOf(content)
    if (!arrived) putBack(conversation.sessionId, content)
  }

  /** Closes those that are neither shown nor at work for this window. */
  tidy(shown: string | null) {
    for (const conversation of this.#open) {
      const { sessionId, owned, waiting } = conversation.snapshot()
      // One without a session waited for a login on the start page.
      if (sessionId ? sessionId !== shown && !owned && waiting.length === 0 : shown !== null) this.close(conversation)
    }
  }

  /** Ends the agent and erases the session. */
  async erase(conversation: Conversation) {
    const { agentId, sessionId } = conversation.snapshot()
    if (agentId !== null) await this.port.stop(agentId)
    if (sessionId) await this.port.sessionDelete(sessionId)
    this.close(conversation)
  }

  close(conversation: Conversation) {
    conversation.close()
    this.#open.delete(conversation)
  }

  #keep(conversation: Conversation) {
    this.#open.add(conversation)
    return conversation
  }
}

/** A stored session is only watched until the user acts in it. Tells whether it worked; if not, the snapshot has why. */
export async function act(conversation: Conversation, action: () => Promise<unknown>) {
  try {
    if (conversation.snapshot().readOnly) await conversation.takeOver()
    await action()
    return true
  } catch {
    return false
  }
}

/** Puts the prompts that wait in line back into the composer. */
export function withdrawAll(conversation: Conversation) {
  for (const { id, content } of conversation.snapshot().waiting.toReversed()) {
    if (conversation.withdraw(id)) putBack(conversation.sessionId, content)
  }
}

/** The snapshot, at most once a frame and as a transition, so that typing comes first however fast an agent streams. */
export function useSnapshot(conversation: Conversation) {
  const [snapshot, setSnapshot] = useState(conversation.snapshot)
  useEffect(() => {
    let frame = 0
    const unsubscribe = conversation.subscribe(() => {
      frame ||= requestAnimationFrame(() => {
        frame = 0
        startTransition(() => setSnapshot(conversation.snapshot()))
      })
    })
    return () => {
      unsubscribe()
      cancelAnimationFrame(frame)
    }
  }, [conversation])
  return snapshot
}
