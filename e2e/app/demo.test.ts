import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { button, describeApp, finished, say, shows, sidebar } from "./browser.ts"

describeApp("WorkBuddy's first run", {}, (site) => {
  test("runs a turn of the demo engine in the folder that the address names", async () => {
    const cwd = site.rig.folder()
    writeFileSync(join(cwd, "shopping.txt"), "")
    const page = await site.open("demo", cwd)
    expect(await page.getByLabel("Folder", { exact: true }).inputValue()).toBe(cwd)
    expect(page.url()).not.toContain(site.rig.token)
    await say(page, "What is here?")
    await button(page, /^Allow/)
      .first()
      .click()
    await shows(page, "shopping.txt")
    await finished(page)
    await sidebar(page).getByText("What is here?").waitFor()
  })
})
