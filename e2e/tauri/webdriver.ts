// The few WebDriver commands that the tests need.

import { until } from "../harness/index.ts"

const ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
export const ENTER = "\ue007"

async function command<Value>(method: string, url: string, body?: object): Promise<Value> {
  const response = await fetch(url, { method, body: body && JSON.stringify(body) })
  const { value } = await response.json()
  if (!response.ok) throw new Error(`${method} ${url}: ${value.error}: ${value.message}`)
  return value
}

export class Driver {
  readonly #session: string

  private constructor(session: string) {
    this.#session = session
  }

  /** Has the WebKitWebDriver at `url` start `binary`. */
  static async start(url: string, binary: string): Promise<Driver> {
    await until(() => command("GET", `${url}/status`).catch(() => null))
    const alwaysMatch = { "webkitgtk:browserOptions": { binary }, timeouts: { implicit: 90_000, script: 90_000 } }
    const { sessionId } = await command<{ sessionId: string }>("POST", `${url}/session`, {
      capabilities: { alwaysMatch },
    })
    return new Driver(`${url}/session/${sessionId}`)
  }

  /** Runs the body of a function in the page, and awaits what it returns. */
  run<Value>(script: string, ...args: unknown[]): Promise<Value> {
    return command("POST", `${this.#session}/execute/sync`, { script, args })
  }

  /** The text of the first element that matches, or "" if none does. */
  textOf(selector: string): Promise<string> {
    return this.run("return document.querySelector(arguments[0])?.textContent ?? ''", selector)
  }

  async shows(selector: string, text: string): Promise<void> {
    await until(async () => (await this.textOf(selector)).includes(text)).catch(async (cause) => {
      throw new Error(`${selector} never showed ${text}; the page has: ${await this.textOf("body")}`, { cause })
    })
  }

  async click(xpath: string): Promise<void> {
    await command("POST", `${await this.#element(xpath)}/click`, {})
  }

  async type(xpath: string, text: string): Promise<void> {
    await command("POST", `${await this.#element(xpath)}/value`, { text })
  }

  reload(): Promise<void> {
    return command("POST", `${this.#session}/refresh`, {})
  }

  windows(): Promise<string[]> {
    return command("GET", `${this.#session}/window/handles`)
  }

  switchTo(handle: string): Promise<void> {
    return command("POST", `${this.#session}/window`, { handle })
  }

  async #element(xpath: string): Promise<string> {
    const url = `${this.#session}/element`
    const found = await command<Record<string, string>>("POST", url, { using: "xpath", value: xpath })
    return `${url}/${found[ELEMENT]}`
  }
}
