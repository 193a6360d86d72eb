/** The buttons for the theme and for notifications. */

import { Bell, BellOff, SunMoon } from "lucide-react"
import { useLayoutEffect, useState } from "react"
import { Dialog } from "../parts/Dialog"
import { askToNotify, notificationPermission } from "../platform"
import { useStored } from "../stored"
import { MUTED } from "./notifications"
import { t } from "./words"

/** Goes from the system's theme to the other one, and back. */
export function ThemeButton() {
  const [theme, setTheme] = useStored(localStorage, "theme")
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme
  }, [theme])
  function toggle() {
    const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark"
    setTheme(theme === other ? "" : other)
  }
  return (
    <button type="button" className="icon" aria-label={t.switchTheme} title={t.switchTheme} onClick={toggle}>
      <SunMoon />
    </button>
  )
}

export function NotificationsButton() {
  const [muted, setMuted] = useStored(localStorage, MUTED)
  const [permission, setPermission] = useState(notificationPermission)
  const [explaining, setExplaining] = useState(false)
  const isOn = permission === "granted" && !muted

  async function toggle() {
    if (isOn) return setMuted("yes")
    await askToNotify()
    const answer = notificationPermission()
    setPermission(answer)
    setMuted("")
    setExplaining(answer === "denied" || answer === "unavailable")
  }

  return (
    <>
      <button
        type="button"
        className="icon"
        aria-label={t.notifications}
        aria-pressed={isOn}
        title={isOn ? t.turnNotificationsOff : t.turnNotificationsOn}
        onClick={toggle}
      >
        {isOn ? <Bell /> : <BellOff />}
      </button>
      {explaining && (
        <Dialog title={t.cannotNotify} onClose={() => setExplaining(false)}>
          <p>{permission === "denied" ? t.notificationsBlocked : t.notificationsUnavailable}</p>
        </Dialog>
      )}
    </>
  )
}
