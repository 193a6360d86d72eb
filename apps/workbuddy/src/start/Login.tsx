/** Logging in to an engine. */

import type { ConversationSnapshot, LoginInput } from "@alwith/api"
import { KeyRound } from "lucide-react"
import { engineName } from "../names"

interface LoginProps {
  engine: string
  login: NonNullable<ConversationSnapshot["login"]>
  onLogin(input: LoginInput): void
}

export function Login({ engine, login, onLogin }: LoginProps) {
  const plain = login.methods.filter(({ kind }) => kind === "agent")
  const keyed = login.methods.filter(({ kind }) => kind === "key")
  return (
    <section className="panel question" role="alert">
      <h2>
        <KeyRound /> Log in to {engineName(engine)}
      </h2>
      <p>
        {plain.length + keyed.length > 0 ? "Choose a way below, or run" : "Run"}{" "}
        <code>alwith-runtime login {engine}</code> in a terminal and send your message again.
      </p>
      <p className="detail">{login.message}</p>
      {keyed.map(({ id, name, description }) => (
        <form
          key={id}
          onSubmit={(event) => {
            event.preventDefault()
            onLogin({ methodId: id, key: String(new FormData(event.currentTarget).get("key")) })
          }}
        >
          <label className="field" title={description ?? undefined}>
            {name}
            <input name="key" type="password" autoComplete="off" required />
          </label>
          <div className="actions">
            <button type="submit">Log in with this key</button>
          </div>
        </form>
      ))}
      <div className="actions">
        {plain.map(({ id, name, description }) => (
          <button key={id} type="button" title={description ?? undefined} onClick={() => onLogin({ methodId: id })}>
            {name}
          </button>
        ))}
      </div>
    </section>
  )
}
