// Installing agents from a registry on loopback.

import type { Page } from "playwright-core"
import { afterAll, beforeAll, expect, test } from "vitest"
import { Registry } from "../harness/registry.ts"
import { button, describeApp, picker, say, shows } from "./browser.ts"
import { CHINESE, inspect, PHONE, TOUCH } from "./inspect.ts"

const row = (page: Page) => page.getByRole("listitem", { name: "heron" })
const engines = (page: Page) => picker(page, "Engine").getByRole("option").allTextContents()

describeApp("WorkBuddy's agents", {}, (site) => {
  let registry: Registry
  beforeAll(async () => {
    registry = await Registry.start()
  })
  afterAll(() => registry.close())

  test("a fixed engine table is said to be one", async () => {
    const page = await site.open("stage")
    await button(page, "Agents").click()
    await page.getByText("fixed table of engines").waitFor()
  })

  test("the first is offered, and installed through a reload; later it is updated and removed", async () => {
    const { rig } = site
    rig.engines = { demo: rig.engines.demo ?? expect.unreachable() }
    Object.assign(rig.env, { ALWITH_RUNTIME_ALLOW_INSTALL: "true", ALWITH_RUNTIME_REGISTRY: registry.url })
    await rig.restart()
    registry.publish("heron", "1.0.0")
    registry.down = true
    const page = await site.open("demo")
    await page.getByRole("alert").getByText("cannot be fetched").waitFor()
    await inspect(page, "start-no-registry")
    registry.down = false
    await button(page, "Try again").click()
    await row(page).getByText("No checksum").waitFor()

    registry.down = true
    await button(page, "Install").click()
    await row(page).getByRole("alert").getByText("503").waitFor()
    registry.down = false
    const release = registry.hold()
    await button(page, "Install").dblclick()
    await page.getByRole("progressbar", { name: "Downloading…" }).waitFor()
    await inspect(page, "start-installing")
    await page.reload()
    await page.getByRole("progressbar", { name: "Waiting…" }).waitFor()
    release()
    await row(page).getByText("Installed").waitFor()
    expect(await engines(page)).toEqual(["Demo", "Heron"])
    await picker(page, "Engine").selectOption("heron")
    await say(page, "What is here?")
    await shows(page, "What is here?")
    await button(page, /^Allow/)
      .first()
      .waitFor()

    registry.publish("heron", "2.0.0")
    await page.goBack()
    await page.reload()
    await button(page, "Agents").click()
    await row(page).getByText("1.0.0 → 2.0.0").waitFor()
    await inspect(page, "start-agents")
    await button(page, "Update").click()
    await row(page).getByText("2.0.0", { exact: true }).waitFor()
    await button(page, "Remove").dblclick()
    await page.getByText("Remove it?").waitFor()
    expect(await rig.connect().installedEngines()).toMatchObject([{ id: "heron", version: "2.0.0" }])
    await button(page, "Remove").click()
    await button(page, "Install").waitFor()
    expect(await engines(page)).toEqual(["Demo"])

    const chinese = await site.blank({ ...TOUCH, ...CHINESE })
    await chinese.goto(`${site.origin}/#token=${rig.token}`)
    await button(chinese, "安装").click()
    await chinese.getByPlaceholder("向 Heron 提问").waitFor()
    await inspect(chinese, "start-installed", { phone: PHONE })
  })
})
