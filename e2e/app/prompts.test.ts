// Writing prompts, and changing those that wait.

import { expect, test } from "vitest"
import {
  button,
  composer,
  describeApp,
  finished,
  pasteImage,
  picker,
  prompts,
  say,
  shows,
  transcript,
} from "./browser.ts"
import { inspect } from "./inspect.ts"
import { busy, converse, draft, eventually, focused, row, waiting } from "./prompting.ts"

describeApp("WorkBuddy: prompts", {}, (site) => {
  test("Enter sends, but not with Shift or while an input method composes", async () => {
    const page = await site.open("stage")
    await composer(page).fill("one")
    await page.keyboard.press("Shift+Enter")
    const devtools = await page.context().newCDPSession(page)
    await devtools.send("Input.imeSetComposition", { text: "ni", selectionStart: 2, selectionEnd: 2 })
    await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 })
    await devtools.send("Input.insertText", { text: "你" })
    expect(await composer(page).inputValue()).toBe("one\n你")
    await page.keyboard.press("Enter")
    await finished(page)
    expect(await prompts(page)).toEqual(["one\n你"])
  })

  test("a draft with a mention and an image outlasts a reload and its window, and is sent as it is shown", async () => {
    const { page } = await converse(site, ["shopping-list.md", "shelves.md"])
    await composer(page).pressSequentially("Read @sh")
    await page.getByRole("option", { name: "shelves.md" }).click()
    await composer(page).fill("Read @shopl")
    await eventually(() => page.getByRole("listbox").innerText()).toBe("shopping-list.md")
    await pasteImage(page)
    await inspect(page, "mention")
    await composer(page).press("Enter")
    await page.reload()
    await page.getByRole("img", { name: "Attachment" }).waitFor()
    const [address, next] = [page.url(), await page.context().newPage()]
    await page.close()
    await next.goto(address)
    await next.getByRole("img", { name: "Attachment" }).waitFor()
    expect(await draft(next)).toBe("Read @shopping-list.md ")
    await button(next, "Send").dblclick()
    await shows(next, "You said: Read @shopping-list.md [resource_link] [image]")
    expect(await focused(next)).toBe("Message")
    await next.reload()
    await finished(next)
    expect([await draft(next), (await prompts(next)).length]).toEqual(["", 1])
  })

  test("an image can be dropped anywhere and enlarged, and one that does not decode is refused", async () => {
    const { page } = await converse(site)
    await composer(page).waitFor()
    const wasLeftToBrowser = await page.evaluate(`(async () => {
      const canvas = new OffscreenCanvas(400, 3000)
      canvas.getContext("2d").fillRect(0, 0, 400, 3000)
      const tall = await canvas.convertToBlob()
      const dataTransfer = new DataTransfer()
      const add = (name, type, ...parts) => dataTransfer.items.add(new File(parts, name, { type }))
      add("tall.png", "image/png", tall)
      add("empty.png", "image/png")
      add("cut.png", "image/png", tall.slice(0, 20))
      add("scan.tiff", "image/tiff", "II*")
      const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true })
      return document.querySelector("header").dispatchEvent(drop)
    })()`)
    expect(wasLeftToBrowser).toBe(false)
    expect(await page.getByRole("alert").innerText()).toMatch(/empty.png cannot.*cut.png cannot.*scan.tiff cannot/)
    expect(await button(page, "Remove image").count()).toBe(1)
    await page.getByRole("img", { name: "Attachment" }).click()
    expect((await page.getByRole("dialog").getByRole("img").boundingBox())?.width).toBe(400)
  })

  test("waiting prompts are reordered and edited by keyboard, and a late edit keeps its text", async () => {
    const { page, remove } = await busy(site, "one", "two", "three")
    await row(page, "one").getByRole("button", { name: "Move down" }).press("Enter")
    await eventually(() => waiting(page)).toEqual(["two", "one", "three"])
    await page.keyboard.press("Enter")
    await eventually(() => waiting(page)).toEqual(["two", "three", "one"])
    await row(page, "three").getByRole("button", { name: "Edit" }).press("Enter")
    await page.keyboard.type(" and a half")
    await inspect(page, "waiting")
    await page.reload()
    await page.getByRole("textbox", { name: "Waiting prompt" }).press("Enter")
    await eventually(() => waiting(page)).toEqual(["two", "three and a half", "one"])

    await row(page, "two").getByRole("button", { name: "Edit" }).press("Enter")
    await page.keyboard.type(", too late")
    remove(".hold")
    await eventually(() => prompts(page)).toEqual(["Hold on", "two", "three and a half", "one"])
    expect([await draft(page), await focused(page)]).toEqual(["two, too late", "Message"])
  })

  test("the second half of a double click does not press what the first has brought up", async () => {
    const { page } = await busy(site, "one", "two")
    await row(page, "two").getByRole("button", { name: "Edit" }).dblclick()
    await page.keyboard.type(" and a half\n")
    await eventually(() => waiting(page)).toEqual(["one", "two and a half"])
  })

  test("model and mode can be chosen before the first prompt and after a rewind, and commands complete", async () => {
    const page = await site.open("stage")
    await composer(page).fill("/")
    await button(page, "Model and mode").click()
    await picker(page, "Model").selectOption("Small")
    await picker(page, "Mode").selectOption("Plan")
    await page.locator(".pill > span").getByText("Plan").waitFor()
    await page.reload()
    await page.getByRole("option", { name: "/review" }).waitFor()
    await composer(page).press("ArrowDown")
    await composer(page).press("Enter")
    expect(await draft(page)).toBe("/compact ")
    await button(page, "Send").click()
    await shows(page, "You said: /compact")
    await finished(page)

    const port = site.rig.connect()
    const conversationId = new URLSearchParams(new URL(page.url()).hash.slice(1)).get("conversation") ?? ""
    const [turn] = (await port.conversationTurns({ conversationId })).items
    await port.conversationRewind({ conversationId, turnId: turn?.turnId ?? "" })
    await button(page, "Model and mode").click()
    await eventually(() => picker(page, "Model").inputValue()).toBe("Small")
    await eventually(() => picker(page, "Mode").inputValue()).toBe("Plan")
  })

  test("a key on the engine picker switches nothing, and a switch that would stop a turn asks first", async () => {
    const { page, port, id } = await busy(site)
    await picker(page, "Engine").press("d")
    await page.keyboard.press("Escape")
    expect([await picker(page, "Engine").inputValue(), await page.getByRole("dialog").count()]).toEqual(["stage", 0])
    await picker(page, "Engine").selectOption("demo")
    await inspect(page, "switch")
    await button(page, "Keep working").click()
    expect(await port.conversationGet(id)).toMatchObject({ engine: "stage", state: "running" })
    await picker(page, "Engine").selectOption("demo")
    await button(page, "Stop and switch").click()
    await transcript(page).getByText("Switched to Demo").waitFor()
  })

  test("a prompt outlasts a switch to an engine that wants a login", async () => {
    const { page } = await converse(site)
    await say(page, "Remember the heron")
    await finished(page)
    await picker(page, "Engine").selectOption("locked")
    await button(page, "Log in with a browser").waitFor()
    await say(page, "Go on")
    await page.getByText("Waiting for you to log in").waitFor()
    await composer(page).fill("and then")
    await button(page, "Log in with a browser").click()
    await shows(page, "User: Remember the heron")
    expect([await prompts(page), await draft(page)]).toEqual([["Remember the heron", "Go on"], "and then"])
  })

  test("the composer speaks Chinese, where a mention needs no space before it", async () => {
    const { page } = await converse(site, [".slow-start", "说明.md"], { locale: "zh-CN", hasTouch: true })
    const box = page.getByRole("textbox", { name: "消息", exact: true })
    for (const name of ["请读@说", "再看@说"]) {
      await box.fill(name)
      await page.getByRole("option", { name: "说明.md" }).click()
      await button(page, "发送").click()
    }
    await page.getByText("等待 Stage 启动").waitFor()
    await eventually(() => page.locator(".waiting li").allTextContents()).toEqual(["请读@说明.md", "再看@说明.md"])
    await inspect(page, "chinese-waiting")
  })
})
