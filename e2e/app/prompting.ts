// What the tests of WorkBuddy's composer share.

import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { BrowserContextOptions, Page, WebSocketRoute } from "playwright-core"
import { expect } from "vitest"
import { composer, type Site, say, shows } from "./browser.ts"

export const line = (page: Page) => page.getByRole("list", { name: "Waiting prompts" })
export const row = (page: Page, text: string) => line(page).getByRole("listitem").filter({ hasText: text })
export const waiting = (page: Page) => line(page).getByRole("listitem").allTextContents()
export const draft = (page: Page) => composer(page).inputValue()
export const eventually = <Value>(read: () => Promise<Value>) => expect.poll(read, { timeout: 20_000 })
export const focused = (page: Page) => page.evaluate("document.activeElement.ariaLabel")

/** Opens a new conversation. The files in its folder tell the stage agent how to behave. */
export async function converse(site: Site, files: string[] = [], options?: BrowserContextOptions) {
  const cwd = site.rig.folder()
  const put = (name: string) => writeFileSync(join(cwd, name), "")
  const remove = (name: string) => rmSync(join(cwd, name))
  files.forEach(put)
  const port = site.rig.connect()
  const { conversationId } = await port.conversationOpen({ launch: { engine: "stage", cwd } })
  const page = await site.blank(options)
  page.context().setDefaultTimeout(20_000)
  await page.goto(`${site.origin}/#token=${site.rig.token}&conversation=${conversationId}`)
  return { page, port, id: { conversationId }, cwd, put, remove }
}

/** A conversation whose turn goes on until `.hold` is removed, with these prompts in line. */
export async function busy(site: Site, ...prompts: string[]) {
  const conversation = await converse(site, [".hold"])
  await say(conversation.page, "Hold on")
  await shows(conversation.page, "Holding")
  for (const prompt of prompts) {
    await say(conversation.page, prompt)
    await row(conversation.page, prompt).getByRole("button", { name: "Edit" }).waitFor()
  }
  return conversation
}

/** Reloads the page behind a connection that the test can break. */
export async function unreliable(page: Page) {
  const sockets: WebSocketRoute[] = []
  const link = {
    isDown: false,
    /** The request that is lost on its way, with all after it. */
    loses: "",
    /** The request after which nothing more reaches the page. */
    deafAfter: "",
    hasStruck: false,
    async cut() {
      link.isDown = true
      for (const socket of sockets.splice(0)) await socket.close()
    },
    async reload() {
      await eventually(async () => link.hasStruck).toBe(true)
      Object.assign(link, { loses: "", deafAfter: "", hasStruck: false })
      await page.reload()
    },
  }
  await page.routeWebSocket(/./, (socket) => {
    if (link.isDown) return socket.close()
    sockets.push(socket)
    const runtime = socket.connectToServer()
    const broken = { out: false, in: false }
    socket.onMessage((message) => {
      broken.out ||= message.includes(`"method":"${link.loses}"`)
      broken.in ||= message.includes(`"method":"${link.deafAfter}"`)
      if (message.includes(`"method":"${link.loses || link.deafAfter}"`)) link.hasStruck = true
      if (!broken.out) runtime.send(message)
    })
    runtime.onMessage((message) => broken.in || socket.send(message))
  })
  await page.reload()
  await composer(page).waitFor()
  return link
}
