// WorkBuddy shows what an agent leaves unsaid, or says only beside the conversation.

import { fileURLToPath } from "node:url"
import { test } from "vitest"
import { button, describeApp, finished, say, shows } from "./browser.ts"

const script = fileURLToPath(new URL("../sdk/terse-agent.mjs", import.meta.url))
const terse = (version: string) => ({ command: process.execPath, args: [script, version] })

describeApp("WorkBuddy", { engines: { terse1: terse("1"), terse2: terse("2") } }, (site) => {
  test("shows a denial, the cause of an error, and a command that outlives Stop", async () => {
    const page = await site.open("terse1")
    await say(page, "ask")
    await button(page, "reject_once").click()
    await shows(page, "Denied")
    await finished(page)
    await say(page, "fail")
    await shows(page, "the disk is full")
    await say(page, "sleep")
    await page.getByRole("img", { name: "Running" }).waitFor()
    await button(page, "Stop").click()
    await page.getByRole("alert").getByText("Stopping the turn did not end sleep").waitFor()
    const end = button(page, "End the agent and its commands")
    await end.click()
    await end.waitFor({ state: "detached" })
  })

  test("shows a notice, and that the agent does not know its state", async () => {
    const page = await site.open("terse2")
    await say(page, "lost")
    await shows(page, "The link is down")
    await shows(page, "The agent cannot tell whether it is still working.")
    await shows(page, "Unknown")
  })
})
