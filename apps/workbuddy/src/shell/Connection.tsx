/** What the page says when it cannot reach the runtime. */

import { type FrameRuntimeClient, WebSocketRuntimeClient } from "@alwith/api"
import { LoaderCircle } from "lucide-react"
import { type FormEvent, useCallback, useEffect, useState, useSyncExternalStore } from "react"
import { useAction } from "../parts/action"
import { isComposing } from "../parts/keys"
import { connectWith } from "./token"
import { t } from "./words"

/** `"reconnecting"`, or why the connection is gone for good, or null while all is well. */
export function useTrouble(port: FrameRuntimeClient) {
  const socket = port instanceof WebSocketRuntimeClient ? port : null
  const subscribe = useCallback(
    (changed: () => void) => socket?.onConnectionChange(changed) ?? port.onClose(changed),
    [port, socket],
  )
  return useSyncExternalStore(subscribe, () =>
    socket?.connection.status === "reconnecting" ? "reconnecting" : port.closed,
  )
}

export function Banner({ trouble }: { trouble: string | null }) {
  return (
    <div className="banner" role="status">
      {trouble === "reconnecting" && (
        <>
          <LoaderCircle className="spin" /> {t.reconnecting}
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
