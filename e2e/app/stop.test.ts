// Ending an agent in WorkBuddy.

import { expect, test } from "vitest"
import { button, describeApp, finished, say, shows } from "./browser.ts"

describeApp("WorkBuddy", {}, (site) => {
  test("ending the agent in mid-turn shows a stop, and no crash", async () => {
    const page = await site.open("stage")
    await say(page, "Uploads fail")
    await button(page, "Allow once").waitFor()
    await button(page, "Session menu").click()
    await button(page, "End the agent").click()
    await finished(page)
    await shows(page, "Stopped")
    expect(await page.locator("body").innerText()).not.toMatch(/SIGTERM|exited|Interrupted|The agent stopped/)
  })
})
