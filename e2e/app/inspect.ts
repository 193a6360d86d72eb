// Checks a state of WorkBuddy with axe, wide and light, then narrow and dark.
// With WORKBUDDY_SHOTS set to a directory, it checks all four combinations and saves a screenshot of each.

import { join } from "node:path"
import type { Page } from "playwright-core"
import { expect } from "vitest"
import { violations } from "./browser.ts"

const SHOTS = process.env.WORKBUDDY_SHOTS
export const DESKTOP = { width: 1200, height: 800 }
export const PHONE = { width: 375, height: 740 }

export async function inspect(
  page: Page,
  state: string,
  sizes: Record<string, typeof PHONE> = { desktop: DESKTOP, phone: PHONE },
) {
  for (const [device, size] of Object.entries(sizes)) {
    await page.setViewportSize(size)
    for (const colorScheme of ["light", "dark"] as const) {
      if (!SHOTS && (size === PHONE) !== (colorScheme === "dark")) continue
      const name = `${state}-${device}-${colorScheme}`
      await page.emulateMedia({ colorScheme })
      expect.soft(await violations(page), name).toEqual([])
      if (SHOTS) await page.screenshot({ path: join(SHOTS, `${name}.png`) })
    }
    const overflow =
      await page.evaluate(`Math.max(...[...document.querySelectorAll("html, main, .scroller, .dock, .start, dialog .panel")]
      .map((box) => box.scrollWidth - box.clientWidth))`)
    expect.soft(overflow, `${state} is too wide on a ${device}`).toBe(0)
  }
  await page.setViewportSize(DESKTOP)
}
