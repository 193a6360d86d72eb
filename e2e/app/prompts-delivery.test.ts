// A prompt is in sight from the moment that it is sent, and arrives exactly once or returns to the composer.

import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { GREETING } from "../harness/index.ts"
import { button, composer, describeApp, finished, pasteImage, picker, prompts, say, shows, sidebar } from "./browser.ts"
import { inspect } from "./inspect.ts"
import { busy, converse, draft, eventually, focused, row, unreliable, waiting } from "./prompting.ts"

describeApp("WorkBuddy: delivering prompts", {}, (site) => {
  test("the first key wakes the agent, and a prompt waits for it in sight, through a reload", async () => {
    const { page, port, id, remove } = await converse(site, [".slow-start"])
    await composer(page).waitFor()
    expect((await port.conversationGet(id)).state).toBe("asleep")
    await composer(page).press("H")
    await eventually(() => port.conversationGet(id)).toMatchObject({ state: "starting" })
    await say(page, "Hello")
    await page.getByText("Waiting for Stage to start").waitFor()
    await sidebar(page).getByText("Hello").waitFor()
    await page.reload()
    await row(page, "Hello").waitFor()
    await button(page, "Stop").waitFor()
    remove(".slow-start")
    await shows(page, "You said: Hello")
    expect([await prompts(page), await waiting(page)]).toEqual([["Hello"], []])
  })

  test("what is typed while a conversation opens is in its draft, and Enter sends it", async () => {
    const { page } = await converse(site)
    await composer(page).fill("Before, ")
    const link = await unreliable(page)
    link.loses = "conversationOpen"
    await page.reload()
    await page.getByRole("img", { name: "Opening" }).waitFor()
    await page.keyboard.type("meanwhile")
    await link.reload()
    expect(await draft(page)).toBe("Before, meanwhile")

    link.loses = "conversationOpen"
    await page.reload()
    await page.getByRole("img", { name: "Opening" }).waitFor()
    await page.keyboard.type(" @half\n done\nnext")
    await link.reload()
    expect(await draft(page)).toBe("next")
    await finished(page)
    expect(await prompts(page)).toEqual(["Before, meanwhile @half done"])
  })

  test("a prompt goes out once, whether the connection loses it, its answer, or is down", async () => {
    const { page } = await converse(site)
    const link = await unreliable(page)
    link.loses = "conversationSend"
    await pasteImage(page)
    await say(page, "lost")
    await row(page, "lost").waitFor()
    await link.reload()
    await shows(page, "You said: lost [image]")

    link.deafAfter = "conversationSend"
    await say(page, "unanswered")
    await link.reload()
    await shows(page, "You said: unanswered")
    await finished(page)

    await link.cut()
    await page.getByText("Reconnecting").waitFor()
    await say(page, "regretted")
    await page.getByText("Waiting for the connection").waitFor()
    await button(page, "Stop").click()
    expect(await draft(page)).toBe("regretted")
    for (const prompt of ["first", "second"]) await say(page, prompt)
    link.isDown = false
    await shows(page, "You said: second")
    expect(await prompts(page)).toEqual(["lost", "unanswered", "first", "second"])
  })

  test("what a page left unsent long ago returns to the composer", async () => {
    const { page, id } = await converse(site)
    const content = [{ type: "text", text: "From last week" }]
    const left = JSON.stringify({ version: 1, id: "old", key: id.conversationId, sentAt: 1, content })
    await page.evaluate(`localStorage["outbox:old"] = ${JSON.stringify(left)}`)
    await page.reload()
    await page.getByRole("alert").getByText("was not sent").waitFor()
    expect([await draft(page), await prompts(page)]).toEqual(["From last week", []])
  })

  test("from the start page, a reload makes one conversation, and later typing is not sent", async () => {
    const cwd = site.rig.folder()
    writeFileSync(join(cwd, ".slow-start"), "")
    const page = await site.open("stage", cwd)
    const link = await unreliable(page)
    link.deafAfter = "conversationOpen"
    await say(page, "The first thought")
    await row(page, "The first thought").waitFor()
    await composer(page).fill("half a")
    await link.reload()
    await page.getByText("Waiting for Stage to start").waitFor()
    await page.goBack()
    await eventually(() => draft(page)).toBe("half a")
    rmSync(join(cwd, ".slow-start"))
    await sidebar(page).getByText("The first thought").click()
    await finished(page)
    expect(await prompts(page)).toEqual(["The first thought"])
    const { items } = await site.rig.connect().conversations()
    expect(items.filter((item) => item.cwd === cwd)).toHaveLength(1)
  })

  test("a prompt that fails before the agent has it stays with its cause, until it is tried again", async () => {
    const { page, cwd, put, remove } = await converse(site)
    await composer(page).waitFor()
    rmSync(cwd, { recursive: true })
    await say(page, "Anybody there?")
    await page.getByText("The agent could not start").waitFor()
    await page.reload()
    await page.getByRole("alert").getByText("Anybody there?").waitFor()
    await inspect(page, "undelivered")

    mkdirSync(cwd)
    put(".broken")
    await button(page, "Try again").click()
    await page.getByRole("alert").getByText("left-pad").waitFor()
    expect(await page.getByRole("alert").count()).toBe(1)
    remove(".broken")
    await button(page, "Try again").dblclick()
    await shows(page, "You said: Anybody there?")
    expect(await focused(page)).toBe("Message")
    await page.reload()
    await finished(page)
    expect([await prompts(page), await page.getByRole("alert").count()]).toEqual([["Anybody there?"], 0])
  })

  test("a refused option, a forgotten session and a refused image each offer a way on", async () => {
    const { page, port, id, put, remove } = await converse(site, [".no-images"])
    await say(page, "Remember the heron")
    await finished(page)
    await picker(page, "Model").selectOption("Small")
    await eventually(() => port.conversationGet(id)).toMatchObject({ options: { model: "Small" } })
    await port.conversationStop(id)
    put(".refuses-set_config_option")
    await say(page, "Which model?")
    await page.getByText("Waiting for an option").waitFor()
    await inspect(page, "option-refused")
    await button(page, "Use the agent's defaults").click()
    await shows(page, "You said: Which model?")
    await finished(page)
    remove(".refuses-set_config_option")

    await port.conversationStop(id)
    put(".refuses-resume")
    await say(page, "Which bird?")
    await button(page, "Carry on").click()
    await shows(page, "User: Remember the heron")

    await pasteImage(page)
    await say(page, "Look")
    await page.getByText("This agent cannot take that").waitFor()
    await button(page, "Take back").click()
    await button(page, "Remove image").click()
    await page.getByRole("alert").waitFor({ state: "detached" })
    expect(await draft(page)).toBe("Look")
  })

  test("an agent that died shows its last words after a reload too, and the next prompt starts another", async () => {
    const { page } = await converse(site)
    await say(page, "Profile")
    await page.getByRole("alert").getByText("Reached heap limit").waitFor()
    await page.reload()
    await page.getByRole("alert").getByText("Reached heap limit").waitFor()
    expect((await page.locator("main").innerText()).match(/Reached heap limit/g)).toHaveLength(1)
    await inspect(page, "crashed")
    await say(page, "again")
    await shows(page, "You said: again")
    expect([await prompts(page), await page.getByRole("alert").count()]).toEqual([["Profile", "again"], 0])
  })
})

describeApp("WorkBuddy: prompts for a real agent", { real: true, flags: ["--max-awake", "1"] }, (site) => {
  test("a first prompt with a mention and an image waits for a place, and names its conversation", async () => {
    const other = await busy(site)
    const cwd = site.rig.folder()
    writeFileSync(join(cwd, "shopping-list.md"), "")
    const page = await site.open("claude", cwd)
    await pasteImage(page)
    await composer(page).pressSequentially("Read @shop")
    await page.getByRole("option", { name: "shopping-list.md" }).click()
    await composer(page).press("Enter")
    await page.getByText("Waiting for a place").waitFor()
    await sidebar(page).getByText("Read @shopping-list.md").waitFor()
    other.remove(".hold")
    await shows(page, GREETING)
    await say(page, "What came first? [recall]")
    await shows(page, /You first said:.*shopping-list.md/s)
  })
})
