import { expect, test } from "vitest"
import { button, composer, describeApp, picker, say, shows } from "./browser.ts"

describeApp("WorkBuddy: start", {}, (site) => {
  test("a prompt outlasts a missing engine, a missing folder and a login", async () => {
    const page = await site.open("missing")
    await say(page, "Hello")
    await page.getByRole("alert").getByText("agent-that-is-not-installed").waitFor()
    await picker(page, "Engine").selectOption("locked")
    const folder = await page.getByLabel("Folder").inputValue()
    await page.getByLabel("Folder").fill(`${folder}/nowhere`)
    await composer(page).press("Enter")
    await page.getByRole("alert").getByText("nowhere").waitFor()
    await page.getByLabel("Folder").fill(folder)
    await composer(page).press("Enter")
    await button(page, "Log in with a browser").click()
    await shows(page, "You said: Hello")
    await page.getByRole("link", { name: "New session" }).click()
    await page.getByLabel("Folder").waitFor()
    expect(await composer(page).inputValue()).toBe("")
  })
})
