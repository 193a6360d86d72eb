/** The ways to log in, and the one that is under way. Keys and the terminal's text are kept nowhere. */

import { EngineLogin, type LoginPage } from "@alwith/api"
import { ExternalLink } from "lucide-react"
import { useEffect, useRef, useState } from "react"
import { useAction } from "../parts/action"
import { Link } from "../text/Link"
import { LoginForm } from "./LoginForm"
import type { RunningLogin, Secrets, Way } from "./login-ways"
import { Pending, Refusal } from "./Notes"
import type { LoginTerminal } from "./terminal"
import { t } from "./words"

interface Attempt {
  cancelled: boolean
  login?: RunningLogin
  terminal?: LoginTerminal
}

interface Props {
  ways: Way[]
  /** Hears whether a login is under way. */
  onBusy?(busy: boolean): void
  onLoggedIn?(): void
}

export function LoginMethods({ ways, onBusy, onLoggedIn }: Props) {
  const { run, busy, error } = useAction()
  const [page, setPage] = useState<LoginPage | null>(null)
  const attempt = useRef<Attempt>({ cancelled: false })
  const box = useRef<HTMLDivElement>(null)
  const screen = useRef<HTMLDivElement>(null)
  useEffect(
    () => () => {
      // A conversation's own login goes on unseen, since to cancel that is to end its agent.
      const { login } = attempt.current
      if (!login || login instanceof EngineLogin) discard(attempt.current)
    },
    [],
  )

  useEffect(() => {
    onBusy?.(busy)
    return () => onBusy?.(false)
  }, [onBusy, busy])

  async function logIn({ method, begin }: Way, secrets: Secrets) {
    discard(attempt.current)
    const current: Attempt = { cancelled: false }
    attempt.current = current
    setPage(null)
    box.current?.focus()
    if (method.kind === "terminal") {
      const { openTerminal } = await import("./terminal")
      if (current.cancelled || !screen.current) return
      current.terminal = openTerminal(screen.current)
    }
    const { terminal } = current
    const login = await begin({ ...secrets, size: terminal?.size(), onOutput: terminal?.show, onPage: setPage })
    current.login = login
    terminal?.connect(login)
    if (current.cancelled) discard(current)
    const { error } = await login.ended
    current.login = undefined
    if (current.cancelled) return
    box.current?.focus()
    // After a failure the terminal stays, since it often says why.
    if (error) throw error
    terminal?.close()
    onLoggedIn?.()
  }

  const start = (way: Way, secrets: Secrets = {}) => run(() => logIn(way, secrets))
  const needsForm = ({ method }: Way) => method.kind === "key" || method.kind === "gateway"
  return (
    <div ref={box} className="login-methods" tabIndex={-1}>
      <div ref={screen} className="login-screen" />
      {busy && page && (
        <>
          <p>{page.message}</p>
          <p>
            <Link href={page.url}>
              {t.openPage} <ExternalLink />
            </Link>{" "}
            <small>{URL.parse(page.url)?.host}</small>
          </p>
        </>
      )}
      {busy && (
        <div className="login-state">
          <Pending>{t.loggingIn}</Pending>
          <button
            type="button"
            onClick={() => {
              box.current?.focus()
              discard(attempt.current)
            }}
          >
            {t.cancel}
          </button>
        </div>
      )}
      {error && <Refusal error={error}>{t.loginFailed}</Refusal>}
      {ways.length === 0 && <p>{t.noMethods}</p>}
      {!busy && (
        <>
          <div className="login-buttons">
            {ways
              .filter((way) => !needsForm(way))
              .map((way) => (
                <button
                  key={way.method.id}
                  type="button"
                  title={way.method.description ?? undefined}
                  onClick={() => start(way)}
                >
                  {way.method.name}
                </button>
              ))}
          </div>
          {ways.filter(needsForm).map((way) => (
            <LoginForm key={way.method.id} method={way.method} onSubmit={(secrets) => start(way, secrets)} />
          ))}
        </>
      )}
    </div>
  )
}

function discard(attempt: Attempt) {
  attempt.cancelled = true
  // It fails only if the login is over already.
  attempt.login?.cancel().catch(() => {})
  attempt.terminal?.close()
}
