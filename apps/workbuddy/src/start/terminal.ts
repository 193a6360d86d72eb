/** The terminal of a login. xterm.js is large, so this module is loaded only when one begins. */

import "@xterm/xterm/css/xterm.css"
import { FitAddon } from "@xterm/addon-fit"
import { WebLinksAddon } from "@xterm/addon-web-links"
import { Terminal } from "@xterm/xterm"
import type { RunningLogin } from "./login-ways"
import { adoptStyles } from "./terminal-styles"
import { t } from "./words"

export type LoginTerminal = ReturnType<typeof openTerminal>

function visit(_: MouseEvent, url: string) {
  if (/^https?:\/\//i.test(url)) open(url, "_blank", "noopener,noreferrer")
}

export function openTerminal(parent: HTMLElement) {
  Terminal.strings.promptLabel = `${t.terminal}. ${t.leaveTerminal}`
  const terminal = new Terminal({
    fontFamily: "ui-monospace, Menlo, Consolas, monospace",
    fontSize: 13,
    linkHandler: { activate: visit },
    minimumContrastRatio: 4.5,
    screenReaderMode: true,
    theme: { background: "#131516", foreground: "#e6e8e6" },
  })
  const fit = new FitAddon()
  terminal.loadAddon(fit)
  terminal.loadAddon(new WebLinksAddon(visit))
  // The browser keeps Shift+Tab, to leave by, and the keys that paste and copy.
  terminal.attachCustomKeyEventHandler(({ key, shiftKey, ctrlKey }) => {
    const isClipboard = ctrlKey && (key === "v" || (key === "c" && terminal.hasSelection()))
    return !(isClipboard || (shiftKey && key === "Tab"))
  })

  const element = document.createElement("div")
  terminal.open(element)
  const dropStyles = adoptStyles(element)
  parent.append(element)
  fit.fit()
  const resizing = new ResizeObserver(() => fit.fit())
  resizing.observe(element)
  terminal.focus()

  const size = () => ({ columns: terminal.cols, rows: terminal.rows })
  return {
    size,
    /** Resolves once it is drawn, so that a program that floods it is held up. */
    show: (text: string) => new Promise<void>((drawn) => (element.isConnected ? terminal.write(text, drawn) : drawn())),
    connect(login: RunningLogin) {
      // These fail once the login has ended, which `ended` tells.
      terminal.onData((input) => login.write?.(input).catch(() => {}))
      terminal.onResize(() => login.resize?.(size()).catch(() => {}))
    },
    close() {
      if (!element.parentNode) return
      resizing.disconnect()
      element.remove()
      // Behind what is still being drawn, which somebody waits for.
      terminal.write("", () =>
        setTimeout(() => {
          terminal.dispose()
          dropStyles()
        }),
      )
    },
  }
}
