import { expect, test } from "vitest"
import { until } from "../harness/index.ts"
import { button, composer, describeApp, shows, sidebar, transcript } from "./browser.ts"

describeApp("WorkBuddy: shell", {}, (site) => {
  test("a long session opens at its end, and can be renamed and deleted", async () => {
    const port = site.rig.connect()
    await port.start("long", { engine: "stage" })
    await port.initialize("long")
    const { sessionId } = await port.sessionNew("long", site.rig.folder())
    for (let turn = 1; turn <= 20; turn++)
      await port.prompt("long", sessionId, [{ type: "text", text: `turn ${turn}` }])
    await port.stop("long")
    const page = await site.blank()
    await page.goto(`${site.origin}/#token=${site.rig.token}&session=${sessionId}`)
    await shows(page, "That was turn 6.")
    const top = async (text: string) => (await transcript(page).getByText(text, { exact: true }).boundingBox())?.y ?? 0
    await until(async () => (await top("That was turn 20.")) < 800)

    await page.evaluate("document.fonts.ready.then(() => {})")
    await transcript(page).evaluate((scroller) => scroller.scrollTo(0, 0))
    await button(page, "Go to the end").waitFor()
    const before = await top("turn 6")
    await button(page, "Show earlier turns").click()
    await shows(page, "That was turn 1.")
    expect(Math.abs((await top("turn 6")) - before)).toBeLessThan(2)

    await button(page, "Conversation menu").click()
    await button(page, "Rename").click()
    await page.getByLabel("Title").fill("Twenty turns")
    await page.keyboard.press("Enter")
    await sidebar(page).getByText("Twenty turns").waitFor()
    await button(page, "Conversation menu").click()
    await button(page, "Delete…").click()
    await button(page, "Delete").click()
    await sidebar(page).getByText("Twenty turns").waitFor({ state: "detached" })
    await page.goBack()
    await page.getByText("This session is gone").waitFor()
  })

  test("a wrong token is told, and the right one can be pasted", async () => {
    const page = await site.blank()
    await page.goto(`${site.origin}/#token=wrong`)
    await page.getByText("refused this token").waitFor()
    await page.getByLabel("Token").fill(site.rig.token)
    await button(page, "Connect").click()
    await composer(page).waitFor()
  })
})
