// Permissions and questionnaires.

import { expect, test } from "vitest"
import { button, describeApp, finished, say, shows, transcript } from "./browser.ts"

describeApp("WorkBuddy: questions", {}, (site) => {
  test("draws a turn, and the permission's buttons are the agent's", async () => {
    const page = await site.open("stage")
    await say(page, "Uploads fail")
    await button(page, "Allow once").waitFor()
    const options = page.getByRole("region", { name: "Permission request" }).getByRole("button")
    expect(await options.allTextContents()).toEqual(["Allow once", "Always allow", "Reject"])
    expect(await page.getByText("A fixed delay").count()).toBe(0)
    await page.getByText("Thought").click()
    await shows(page, "A fixed delay")
    await shows(page, "2 of 3")
    expect(await page.locator("del").textContent()).toBe("    await sleep(100)")
    expect(await page.locator(".usage").textContent()).toBe("23% of context· $0.18")

    await button(page, "Allow once").press("Enter")
    await finished(page)
    expect(await page.locator(".ansi-green.bold").textContent()).toBe("17 passed")
    await page.locator(".code .hljs-comment").waitFor()
    expect(await page.locator(".code .hljs-keyword").allTextContents()).toEqual(["const", "await"])
    expect(await page.getByRole("cell").allTextContents()).toEqual(["1", "200 ms", "6", "5 s"])
    expect(await page.title()).toContain("Back off when uploads fail")
  })

  test("a command that wants permission keeps its lines", async () => {
    const page = await site.open("stage")
    await say(page, "Clean up")
    const request = page.getByRole("region", { name: "Permission request" })
    expect(await request.locator("pre").innerText()).toBe("echo cleaning # tidy up\nrm -r build")
    expect(await request.getByRole("heading").textContent()).toBe("Run this command?")
  })

  test("a questionnaire is checked, and its answers keep their types", async () => {
    const page = await site.open("stage")
    await say(page, "Prepare a release")
    await page.getByRole("radio", { name: "Patch" }).check()
    await button(page, "Submit").click()
    expect(await page.locator("input:invalid").getAttribute("name")).toBe("targets")
    await page.getByRole("checkbox", { name: "npm" }).check()
    await button(page, "Submit").click()
    await finished(page)
    expect(JSON.parse(await transcript(page).locator("code").innerText())).toEqual({
      action: "accept",
      content: { kind: "patch", targets: ["npm"], days: 3, announce: true },
    })
  })
})
