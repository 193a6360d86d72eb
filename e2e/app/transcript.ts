// Prepares a conversation through the SDK, and shows it in WorkBuddy.

import { Conversation, type OpenConversationOptions } from "@alwith/api"
import type { BrowserContextOptions } from "playwright-core"
import { onTestFinished } from "vitest"
import type { Site } from "./browser.ts"

export async function converse(site: Site, prompts: string[], options: OpenConversationOptions = {}) {
  const port = site.rig.connect()
  onTestFinished(() => void port.close())
  const launch = { engine: "stage", cwd: site.rig.folder() }
  const capabilities = { elicitation: { form: {} } }
  const chat = await Conversation.open(port, { launch, capabilities, checkpoints: false, ...options })
  for (const prompt of prompts) await (await chat.send(prompt)).result
  return chat
}

export async function visit(site: Site, { conversationId }: Conversation, options?: BrowserContextOptions) {
  const page = await site.blank({ permissions: ["clipboard-read", "clipboard-write"], ...options })
  page.setDefaultTimeout(25_000)
  await page.goto(`${site.origin}/#token=${site.rig.token}&conversation=${conversationId}`)
  return page
}
