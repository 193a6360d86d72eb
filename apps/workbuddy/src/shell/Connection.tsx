/** What the page says when it cannot reach the runtime. */

import type { FrameRuntimeClient } from "@alwith/api"
import { LoaderCircle } from "lucide-react"
import { type FormEvent, useEffect, useState } from "react"
import { useConnection, usePort } from "../chat"
import { useAction } from "../parts/action"
import { isComposing } from "../parts/keys"
import { unavailableFor, visit } from "./hosted"
import { connectWith } from "./token"
import { t } from "./words"

/** A server ends the socket with each token. Coming back with the next takes less than this, and is no news. */
const RENEWAL_MS = 1500

/** `"reconnecting"`, or why the connection is gone for good, or null while all is well. */
export function useTrouble(port: FrameRuntimeClient) {
  const isAway = useConnection(port)?.status === "reconnecting"
  const [lasts, setLasts] = useState(false)
  useEffect(() => {
    if (!isAway) return
    const timer = setTimeout(() => setLasts(true), RENEWAL_MS)
    return () => {
      clearTimeout(timer)
      setLasts(false)
    }
  }, [isAway])
  return isAway && (lasts || !visit.isHosted) ? "reconnecting" : port.closed
}

/** What the server, or the site that gives the tokens, has said against connecting. */
function useObstacle() {
  const reason = unavailableFor(useConnection(usePort()))
  if (visit.tokenFailure) return t.noToken(visit.tokenFailure)
  return reason ? t.unavailable(reason) : null
}

export function Banner({ trouble }: { trouble: string | null }) {
  const obstacle = useObstacle()
  return (
    <div className="banner" role="status">
      {trouble === "reconnecting" && (
        <>
          <LoaderCircle className="spin" /> {t.reconnecting} {obstacle}
        </>
      )}
      {trouble && trouble !== "reconnecting" && (
        <>
          {t.disconnected(trouble)}
          <button type="button" onClick={() => location.reload()}>
            {t.connectAgain}
          </button>
        </>
      )}
    </div>
  )
}

/** Behind a server, when the connection is gone for good. A reload leads to the site's login, if that is what it takes. */
export function Ended() {
  const obstacle = useObstacle()
  const retries = unavailableFor(useConnection(usePort())) && !visit.ending
  const [title, advice] = visit.ending ? t.endings[visit.ending] : [t.cannotConnect, obstacle ?? t.refusedByServer]
  return (
    <main className="locked">
      <img src="/icon.svg" alt="" width={36} height={36} />
      <h1>{title}</h1>
      <p role="alert">{advice}</p>
      {retries && <p>{t.keepsTrying}</p>}
      {visit.ending !== "expired" && (
        <div className="actions">
          <button type="button" className="primary" onClick={() => location.reload()}>
            {t.connectAgain}
          </button>
        </div>
      )}
    </main>
  )
}

/** For a page that has no token, or one that was refused. The address stays, so the page goes on where it was. */
export function Locked({ refused }: { refused?: boolean }) {
  const { run, busy } = useAction()
  const [wrong, setWrong] = useState(false)

  // Another tab may be given the token first.
  useEffect(() => {
    const follow = ({ key }: StorageEvent) => key === "token" && location.reload()
    addEventListener("storage", follow)
    return () => removeEventListener("storage", follow)
  }, [])

  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault()
    const token = String(new FormData(event.currentTarget).get("token")).trim()
    setWrong(false)
    run(async () => setWrong(!(await connectWith(token))))
  }

  return (
    <main className="locked">
      <img src="/icon.svg" alt="" width={36} height={36} />
      <h1>{t.connectTitle}</h1>
      {refused && <p>{t.refused}</p>}
      <p>{t.whereTokenIs}</p>
      <form onSubmit={submit}>
        <div className="field">
          <label>
            {t.token}
            <input
              name="token"
              type="password"
              autoComplete="off"
              required
              // biome-ignore lint/a11y/noAutofocus: it is all that the page has
              autoFocus
              onKeyDown={(event) => event.key === "Enter" && isComposing(event) && event.preventDefault()}
            />
          </label>
        </div>
        <button type="submit" className="primary">
          {busy && <LoaderCircle className="spin" />} {t.connect}
        </button>
      </form>
      {wrong && (
        <p className="failure-line" role="alert">
          {t.wrongToken}
        </p>
      )}
    </main>
  )
}
