/** What the page says when it cannot reach the runtime. */

import { type FrameRuntimeClient, WebSocketRuntimeClient } from "@alwith/api"
import { LoaderCircle } from "lucide-react"
import { useCallback, useSyncExternalStore } from "react"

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
          <LoaderCircle className="spin" /> Reconnecting to the runtime…
        </>
      )}
      {trouble && trouble !== "reconnecting" && (
        <>
          Disconnected: {trouble}.
          <button type="button" onClick={() => location.reload()}>
            Connect again
          </button>
        </>
      )}
    </div>
  )
}

/** For a page that has no token, or one that was refused. */
export function Locked({ reason }: { reason?: string }) {
  return (
    <main className="locked">
      <img src="/icon.svg" alt="" width={36} height={36} />
      <h1>Connect to your runtime</h1>
      <p>
        {reason && "The runtime is not running, or it refused this token. "}
        Open the address that ends in <code>#token=…</code>, or paste the token from <code>endpoint.json</code> in the
        runtime's state directory.
      </p>
      <form
        action={(form) => {
          location.hash = `token=${encodeURIComponent(String(form.get("token")).trim())}`
        }}
      >
        <div className="field">
          <label>
            Token <input name="token" type="password" autoComplete="off" required />
          </label>
        </div>
        <button type="submit" className="primary">
          Connect
        </button>
      </form>
    </main>
  )
}
