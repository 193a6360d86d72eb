// Checks a state of WorkBuddy with axe, wide and light, then narrow and dark.
// With WORKBUDDY_SHOTS set to a directory, it checks all four combinations and saves a screenshot of each.

import { join } from "node:path"
import type { Page } from "playwright-core"
import { expect } from "vitest"
import { violations } from "./browser.ts"

const SHOTS = process.env.WORKBUDDY_SHOTS
export const DESKTOP = { width: 1200, height: 800 }
export const PHONE = { width: 375, height: 740 }

/** Options for a browser profile. */
export const TOUCH = { viewport: PHONE, hasTouch: true, isMobile: true }
export const CHINESE = { locale: "zh-CN" }

/** The visible controls that are too low for a finger, on a page that was opened with `TOUCH`. */
export function smallControls(page: Page): Promise<string[]> {
  return page.evaluate(`[...document.querySelectorAll("button, .button, select, summary, input, textarea, nav a")]
    .map((control) => (control.matches("[type=checkbox], [type=radio]") && control.closest("label")) || control)
    .filter((control) => control.checkVisibility({ opacityProperty: true }) && !control.matches(".unseen"))
    .filter((control) => control.getBoundingClientRect().height < 43.5)
    .map((control) => control.outerHTML.slice(0, 120))`)
}

/** Whether the focus has fallen to the page. */
export function focusIsLost(page: Page): Promise<boolean> {
  return page.evaluate("document.activeElement === document.body")
}

/** Leaves the page light, and at the size that it had. */
export async function inspect(
  page: Page,
  state: string,
  sizes: Record<string, typeof PHONE> = { desktop: DESKTOP, phone: PHONE },
) {
  const before = page.viewportSize() ?? DESKTOP
  const isChinese = await page.evaluate(`document.documentElement.lang.startsWith("zh")`)
  const isTouch = await page.evaluate(`matchMedia("(pointer: coarse)").matches`)
  for (const [device, size] of Object.entries(sizes)) {
    await page.setViewportSize(size)
    for (const colorScheme of ["light", "dark"] as const) {
      if (!SHOTS && (size === PHONE) !== (colorScheme === "dark")) continue
      const name = `${state}-${device}-${colorScheme}${isChinese ? "-zh" : ""}`
      await page.emulateMedia({ colorScheme })
      expect.soft(await violations(page), name).toEqual([])
      if (SHOTS) await page.screenshot({ path: join(SHOTS, `${name}.png`) })
    }
    const overflow =
      await page.evaluate(`Math.max(...[...document.querySelectorAll("html, main, .scroller, .dock, .start, dialog .panel")]
      .map((box) => box.scrollWidth - box.clientWidth))`)
    expect.soft(overflow, `${state} is too wide on a ${device}`).toBe(0)
    if (isTouch) expect.soft(await smallControls(page), `${state} has controls under 44 px`).toEqual([])
  }
  await page.setViewportSize(before)
  await page.emulateMedia({ colorScheme: "light" })
}
