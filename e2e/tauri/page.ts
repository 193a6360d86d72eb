// What a user does in the desktop application's page.

import { expect } from "vitest"
import { type Driver, ENTER } from "./webdriver.ts"

export const TRANSCRIPT = "[aria-label=Conversation]"
export const PERMISSION = "[aria-label='Permission request']"

export const say = (page: Driver, text: string) => page.type("//textarea[@aria-label='Message']", text + ENTER)
export const finished = (page: Driver) => page.shows("main p.unseen[role=status]", "has finished")

export function press(page: Driver, name: string, within = "") {
  return page.click(
    `${within}//button[normalize-space()='${name}'][not(ancestor-or-self::*[@disabled or @aria-disabled='true'])]`,
  )
}

export async function begin(page: Driver, engine: string, prompt: string) {
  await page.click(`//select[@aria-label='Engine']/option[@value='${engine}']`)
  await say(page, prompt)
}

/** Lets the demo agent list a folder that holds shopping.txt. */
export async function allow(page: Driver) {
  await press(page, "Allow")
  await page.shows(TRANSCRIPT, "shopping.txt")
  await finished(page)
  expect(await page.textOf(PERMISSION)).toBe("")
}
