// Conversations that another client makes, for a page to find.

import type { ConversationInfo } from "@alwith/api"
import type { BrowserContextOptions } from "playwright-core"
import { until } from "../harness/index.ts"
import type { Site } from "./browser.ts"

/** Makes a conversation of the stage agent, and gives the means to drive it from outside the page. */
export async function seed(site: Site, title: string, { cwd = site.rig.dir, worktree = false } = {}) {
  const { port } = site
  const launch = { engine: "stage", cwd }
  const info = await port.conversationOpen({ launch, checkpoints: false, worktree: worktree ? {} : undefined })
  const { conversationId } = info
  await port.conversationUpdate({ conversationId, title })
  const get = () => port.conversationGet({ conversationId })
  const send = (prompt: string) => port.conversationSend({ conversationId, prompt })
  return {
    ...info,
    get,
    send,
    hash: `conversation=${conversationId}`,
    until: (probe: (now: ConversationInfo) => unknown) => until(async () => probe(await get())),
    run: async (prompt: string) => port.conversationTurn({ conversationId, ...(await send(prompt)), wait: true }),
  }
}

/** Opens WorkBuddy in a new profile, with `hash` after the token. */
export async function visit(site: Site, hash = "", options?: BrowserContextOptions) {
  const page = await site.blank({ reducedMotion: "reduce", ...options })
  await page.goto(`${site.origin}/#token=${site.rig.token}&${hash}`)
  return page
}

export async function deleteAll({ port }: Site) {
  const { items } = await port.conversations({ limit: 1000 })
  await Promise.all(items.map(({ conversationId }) => port.conversationDelete({ conversationId, force: true })))
}
