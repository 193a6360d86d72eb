/** What went wrong, and what to do about it. */

import {
  type ConversationSnapshot,
  describeError,
  isAuthRequired,
  type LoginInput,
  type RuntimeErrorReason,
  reasonOf,
} from "@alwith/api"
import { CircleAlert, KeyRound } from "lucide-react"
import type { ReactNode } from "react"
import { engineName } from "./sessions"
import { Output } from "./text/Output"

export function Problem({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="panel problem" role="alert">
      <h2>
        <CircleAlert /> {title}
      </h2>
      {children}
    </section>
  )
}

const ADVICE: Partial<Record<RuntimeErrorReason, [title: string, advice: string]>> = {
  unknown_engine: ["This engine is not installed", "Install it and restart the runtime, or choose another engine."],
  spawn_failed: [
    "The agent could not start",
    "Check that the folder exists under that full path, and that the engine is installed.",
  ],
  handshake_timeout: ["The agent does not answer", "Run its command in a terminal to see what it waits for."],
  agent_exited: ["The agent stopped", "Try again, or run its command in a terminal to see why."],
  cancel_unconfirmed: ["The agent does not stop", "Choose “End the agent” in the session's menu, then send again."],
  no_session: ["This session is gone", "It was deleted, or it belongs to another runtime. Start a new one."],
  outcome_unknown: ["The connection broke", "Check whether your last message arrived before you send it again."],
  limit: ["The runtime is at its limit", "End an agent that you no longer need, or send less at once."],
  storage: ["The runtime cannot save", "Free some space on its disk, then try again."],
  unsupported: ["This agent cannot do that", "Switch engine to carry the conversation over to another."],
}

export function Failure({ error, children }: { error: Error; children?: ReactNode }) {
  const reason = reasonOf(error)
  const [title, advice] = (reason && ADVICE[reason]) || [
    isAuthRequired(error) ? "The login failed" : "That did not work",
  ]
  return (
    <Problem title={title}>
      {advice && <p>{advice}</p>}
      <p className={advice && "detail"}>{describeError(error)}</p>
      {children}
    </Problem>
  )
}

/** The commands that the agent did not end when its turn was stopped. */
export function LeftRunning({ programs, onEnd }: { programs: string[]; onEnd: (() => void) | undefined }) {
  return (
    <Problem title="A command is still running">
      <p>
        Stopping the turn did not end {[...new Set(programs)].join(", ")}. Ending the agent does, and the conversation
        is kept.
      </p>
      {onEnd && (
        <div className="actions">
          <button type="button" onClick={onEnd}>
            End the agent and its commands
          </button>
        </div>
      )}
    </Problem>
  )
}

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

/** A turn that its agent's end, or the runtime's, cut short. */
export function Interruption({ snapshot, children }: { snapshot: ConversationSnapshot; children: ReactNode }) {
  const { exit, runState, engine } = snapshot
  const restarted = runState?.interruption === "runtime restarted"
  const how = exit?.signal ? ` on ${exit.signal}` : exit?.code ? ` with code ${exit.code}` : ""
  return (
    <Problem title={restarted ? "The runtime restarted during this turn" : `${engineName(engine)} exited${how}`}>
      <p>The conversation is saved. Your next message starts the agent again.</p>
      {exit?.stderr?.length ? (
        <div className="card-body">
          <Output text={exit.stderr.join("\n")} />
        </div>
      ) : null}
      {children}
    </Problem>
  )
}
