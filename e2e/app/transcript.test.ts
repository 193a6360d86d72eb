// How turns are drawn.

import { mkdirSync } from "node:fs"
import { join } from "node:path"
import type { Locator } from "playwright-core"
import { expect, test } from "vitest"
import { splitter } from "../../apps/workbuddy/src/text/pieces.ts"
import { until } from "../harness/index.ts"
import { button, describeApp, finished, say, shows, transcript } from "./browser.ts"
import { inspect } from "./inspect.ts"
import { converse, visit } from "./transcript.ts"

/** What a copy button in `place` puts on the clipboard. */
async function copied(place: Locator, name: string) {
  const copy = place.getByRole("button", { name }).first()
  await copy.click()
  await copy.and(place.page().getByTitle("Copied")).waitFor()
  return place.page().evaluate("navigator.clipboard.readText()")
}

test("of an answer that streams, only a short last piece changes", () => {
  const answer = "## Step\n\n1. One\n\n2. Two\n\n```ts\nconst a = 1\n\n[key]: 2\n```\n\nDone.\n\n".repeat(25)
  const { split } = splitter()
  let former: string[] = []
  for (let end = 0; end < answer.length; end += 37) {
    const pieces = split(answer.slice(0, end))
    expect(pieces.join("")).toBe(answer.slice(0, end))
    expect(pieces.slice(0, Math.max(0, former.length - 1))).toEqual(former.slice(0, -1))
    expect(pieces.at(-1)?.length).toBeLessThan(600)
    former = pieces
  }
  for (const piece of former) expect(piece).toMatch(/^(## Step|1\. One|```ts|Done)/)
  const withFootnote = `${answer}[^1]: It may belong to any piece.`
  expect(split(withFootnote)).toEqual([withFootnote])
})

describeApp("WorkBuddy: a real agent's transcript", { real: true }, (site) => {
  test("a model's error shows once and in words, and a switch of engine divides one history", async () => {
    const cwd = site.rig.folder()
    const chat = await converse(site, ["Go [fail 400]"], { launch: { engine: "claude", cwd } })
    await chat.switchEngine({ engine: "stage", cwd })
    await (await chat.send("Go on")).result
    const page = await visit(site, chat)
    await shows(page, "Switched to Stage")
    const failed = await transcript(page).locator(".turn").first().innerText()
    expect(failed.match(/mock: scripted failure/g)).toHaveLength(1)
    expect(failed).not.toMatch(/[{}]/)
    expect(await transcript(page).innerText()).toMatch(/The turn failed.*Switched to Stage.*Go on/s)
    await inspect(page, "failed-and-switched")
  })
})

describeApp("WorkBuddy: transcript", {}, (site) => {
  test("tools show and copy what was sent", async () => {
    const page = await visit(site, await converse(site, ["Draw tools"]))
    const card = (title: string) => transcript(page).locator(".card", { hasText: title })
    await card("Read setup.py").locator("summary").click()
    expect(await card("Read setup.py").locator("pre").textContent()).toBe("# setup\ndef __init__(self):\n    pass")
    await card("Read setup.py").getByText("Input").click()
    await shows(page, '"limit": 77')

    await card("Clean up").locator("summary").getByText("Exit code 3").waitFor()
    await card("Serve").locator("summary").getByText("Killed by SIGKILL").waitFor()
    expect(await transcript(page).locator(".execute .is-completed").count()).toBe(0)
    expect(await copied(card("Clean up"), "Copy the command")).toBe("rm -r 'my old build'")
    await card("Clean up").locator(".output [style*=color]", { hasText: "orange" }).waitFor()
    expect(await card("Clean up").locator(".output").textContent()).toBe("ac\n100%\norange")
    expect(await copied(card("Clean up"), "Copy the output")).toBe("ac\n100%\norange")

    const file = (name: string) => page.locator(".diff", { hasText: name })
    expect(await file("first.ts").locator("ins").textContent()).toBe("one")
    expect(await file("second.ts").locator("ins").textContent()).toBe("two")
    expect((await file("first.ts").locator("ins").boundingBox())?.height).toBeLessThan(30)
    const path = file("second.ts").locator(".path")
    expect(await path.evaluate((name) => name.scrollWidth - name.clientWidth)).toBe(0)
    expect(await copied(file("first.ts"), "Copy the diff")).toContain("-old\n+one\n")

    await shows(page, "/project/PLAN.md")
    await card("1 of 2").getByRole("img", { name: "Cancelled" }).waitFor()
    expect(await copied(transcript(page), "Copy the answer")).toBe("Before the tools.\n\nAfter the tools.")
    await transcript(page).getByText("Before the tools.").click()
    await inspect(page, "tools")
  })

  test("Markdown is drawn the same in chunks as whole", async () => {
    const page = await visit(site, await converse(site, []))
    await say(page, "Draw Markdown")
    await shows(page, "Its source.")
    const streamed = transcript(page).locator(".markdown").first()
    const whole = transcript(page).locator(".markdown").nth(1)
    await expect.poll(async () => (await streamed.ariaSnapshot()) === (await whole.ariaSnapshot())).toBe(true)
    expect(await streamed.locator("ol").first().getAttribute("start")).toBe("0")
    expect(await streamed.locator("p").first().innerText()).toBe(
      "It takes 3~5 s, then 7~9 s.\nA second line, with a link.",
    )
    expect(await streamed.getByRole("link").first().getAttribute("href")).toBe("https://example.com/?a=1&b=2")
    expect(await streamed.getByRole("cell").first().innerText()).toBe("up\ndown")
    expect(await copied(streamed, "Copy code")).toBe("all:\n\techo hi")
    expect(await transcript(page).locator("sup").textContent()).toBe("1")
    await inspect(page, "markdown")
  })

  test("it tells what was asked and who answered, what was mentioned and what is undone", async () => {
    const chat = await converse(site, ["Uploads fail"], { rules: [{ command: "npm test", then: "allow" }] })
    const page = await visit(site, chat)
    const mention = { type: "resource_link" as const, name: "src/retry.ts", uri: "file:///project/src/retry.ts" }
    const turn = await chat.send([{ type: "text", text: "Clean up" }, mention])
    await button(page, "Reject").click()
    await turn.result
    await chat.send("Prepare a release")
    await until(() => chat.snapshot().pending.length > 0)
    await chat.answer(chat.snapshot().pending[0]?.key ?? "", { action: "decline" }, { by: "Ada" })
    await shows(page, '"decline"')
    await finished(page)
    await chat.rewind(turn.turnId, { files: false })
    for (const arrive of [() => {}, () => page.reload()]) {
      await arrive()
      await expect
        .poll(() => transcript(page).locator(".turn:has([data-forgotten])").count(), { timeout: 20_000 })
        .toBe(2)
      await expect
        .poll(() => transcript(page).locator(".answered").allTextContents())
        .toEqual([
          "npm test · Answered by a rule · Allow once",
          expect.stringMatching(/rm -r build · Answered by a person · Reject$/),
          "How should I release it? · Answered by Ada · declined",
        ])
      await transcript(page).locator(".turn:has([data-forgotten]) .user .mentioned").getByText("src/retry.ts").waitFor()
    }
    await inspect(page, "answered-and-undone")
    const chinese = await visit(site, chat, { locale: "zh-CN" })
    await chinese.getByText("由规则回答").waitFor()
  })

  test("the end stays in view while questions come and go", async () => {
    const page = await site.open("stage")
    for (let turn = 0; turn < 2; turn++) {
      await say(page, "Uploads fail")
      await button(page, "Allow once").click()
      await finished(page)
      await until(() => transcript(page).evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 8))
    }
  })

  test("a subagent that was stopped says so", async () => {
    const page = await site.open("stage")
    await say(page, "Audit")
    await shows(page, "Fetch the changelogs")
    await button(page, "Stop").click()
    await page.locator("summary", { hasText: "Look for outdated packages" }).getByText("Stopped").waitFor()
  })

  // Without the content security policy, which would hide a mistake.
  test("markup and script links from an agent or a user stay text", async () => {
    const markup = `<img src=x onerror="document.title='pwned'">`
    const cwd = join(site.rig.folder(), markup)
    mkdirSync(cwd)
    const page = await site.open("stage", cwd, { bypassCSP: true })
    const requested: string[] = []
    page.on("request", (request) => request.resourceType() === "image" && requested.push(request.url()))
    await say(page, `hostile ${markup}`)
    await page.getByRole("main").getByRole("button", { name: markup, exact: true }).waitFor()
    await shows(page, "cannot be shown")
    const places = [
      ".message.user",
      ".markdown",
      ".code",
      "h1",
      "hgroup p",
      "nav a",
      "summary",
      ".diff header",
      "ins",
      ".output",
    ]
    for (const place of places) await page.locator(place).filter({ hasText: markup }).first().waitFor()
    expect(await page.locator(".output").textContent()).toBe(`printed ${markup}`)
    const live = page.locator("[onerror], main img, main a[href]")
    expect(await live.count()).toBe(0)
    for (const link of await page.getByText(/^(a link|another)$/).all()) await link.click()
    await page.getByRole("main").getByRole("button", { name: markup, exact: true }).click()
    await page.getByText("not the address of a web page").waitFor()
    expect(await live.count()).toBe(0)
    expect(await page.title()).toMatch(/WorkBuddy$/)
    expect(requested.filter((url) => !url.endsWith("/icon.svg"))).toEqual([])
  })
})
