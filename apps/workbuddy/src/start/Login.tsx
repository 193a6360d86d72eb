/** Logging in: in the dock of a conversation that waits for it, and in a dialog of the start page. */

import { type ConversationSnapshot, EngineLogin, type LoginStatus } from "@alwith/api"
import { KeyRound } from "lucide-react"
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "react"
import { useChat, usePort } from "../chat"
import { focusComposer } from "../composer/focus"
import { endAgent } from "../composer/withdrawing"
import { engineName } from "../names"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Failure } from "../parts/Problem"
import { useAnswer } from "./answer"
import { LoginMethods } from "./LoginMethods"
import { engineWays, type Way } from "./login-ways"
import { Pending } from "./Notes"
import { t } from "./words"

function useStatus(engine: string, cwd?: string) {
  const port = usePort()
  const launch = useMemo(() => ({ engine, cwd }), [engine, cwd])
  const {
    value: status,
    error,
    reload,
  } = useAnswer(useCallback(() => EngineLogin.status(port, launch), [port, launch]))
  return { status, error, reload, ways: engineWays(port, launch, status?.methods ?? []) }
}

/** Shows while the conversation wants a login. That lapses whenever its agent is tried again, which a login outlasts. */
export function Login({ snapshot }: { snapshot: ConversationSnapshot }) {
  const [busy, setBusy] = useState(false)
  return (snapshot.login || busy) && <Panel snapshot={snapshot} onBusy={setBusy} />
}

interface PanelProps {
  snapshot: ConversationSnapshot
  onBusy(busy: boolean): void
}

function Panel({ snapshot, onBusy }: PanelProps) {
  const { engine, login, readOnly } = snapshot
  const title = t.logInTo(engineName(engine))
  const panel = useRef<HTMLElement>(null)
  useLayoutEffect(() => {
    const section = panel.current
    return () => {
      if (section?.contains(document.activeElement)) focusComposer()
    }
  }, [])
  return (
    <section ref={panel} className="panel login" aria-label={title}>
      <h2>
        <KeyRound /> <span role="alert">{title}</span>
      </h2>
      {login && <p className="detail">{login.message}</p>}
      {!readOnly && <ConversationMethods key={engine} snapshot={snapshot} onBusy={onBusy} />}
    </section>
  )
}

/** The engine's login is preferred, since it lasts. What the agent holds only in memory goes to this conversation. */
function ConversationMethods({ snapshot: { conversationId, engine, cwd, login }, onBusy }: PanelProps) {
  const port = usePort()
  const chat = useChat()
  const { status, error, ways } = useStatus(engine, cwd)
  if (!status && !error) return <Pending>{t.checking}</Pending>

  const own = (login?.methods ?? [])
    .filter(({ id, kind }) => kind !== "terminal" && !ways.some(({ method }) => method.id === id))
    .map(
      (method): Way => ({
        method,
        async begin({ key, gateway }) {
          const ended = port.conversationLogin({ conversationId, methodId: method.id, key, gateway }).then(
            () => ({ error: null }),
            (error: Error) => ({ error }),
          )
          // ACP cannot cancel a login.
          return { ended, cancel: () => endAgent(chat) }
        },
      }),
    )
  return <LoginMethods ways={[...ways, ...own]} onBusy={onBusy} />
}

export function LoginDialog({ engine, cwd, onClose }: { engine: string; cwd?: string; onClose(): void }) {
  const port = usePort()
  const { status, error, reload, ways } = useStatus(engine, cwd)
  const leaving = useAction()
  // Some agents cannot tell afterwards that a login has succeeded.
  const [succeeded, setSucceeded] = useState(false)
  const state = useRef<HTMLParagraphElement>(null)

  async function logOut() {
    state.current?.focus()
    await EngineLogin.logOut(port, { engine, cwd })
    changed(false)
  }

  function changed(loggedIn: boolean) {
    setSucceeded(loggedIn)
    reload()
  }

  return (
    <Dialog title={t.logInTo(engineName(engine))} onClose={onClose}>
      {!status && !error && <Pending>{t.checking}</Pending>}
      <Failure error={error ?? leaving.error} />
      {status && (
        <div className="login">
          <div className="login-state">
            <p ref={state} role="status" tabIndex={-1}>
              {describe({ ...status, loggedIn: status.loggedIn ?? (succeeded || null) })}
            </p>
            {status.loggedIn !== false && status.canLogOut && (
              <button type="button" disabled={leaving.busy} onClick={() => leaving.run(logOut)}>
                {t.logOut}
              </button>
            )}
          </div>
          {!(status.loggedIn && ways.length === 0) && <LoginMethods ways={ways} onLoggedIn={() => changed(true)} />}
        </div>
      )}
    </Dialog>
  )
}

function describe({ loggedIn, account }: LoginStatus) {
  if (loggedIn === null) return t.loginUnknown
  return loggedIn ? t.loggedIn(account) : t.loggedOut
}
