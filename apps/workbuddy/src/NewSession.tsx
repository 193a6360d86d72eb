/** The page that starts a session: a composer, with an engine and a folder already chosen. */

import type { Conversation, RuntimeLaunch } from "@alwith/api"
import { Folder, LoaderCircle, SlidersHorizontal } from "lucide-react"
import { useId, useState } from "react"
import { Composer, type Content } from "./composer/Composer"
import { EnginePicker } from "./composer/Options"
import type { Conversations } from "./conversations"
import { Failure, Login } from "./Problem"
import { show, startingFolder } from "./route"
import { engineName, type Listed, nameAfter } from "./sessions"
import { useStored } from "./stored"

interface Props {
  conversations: Conversations
  engines: string[]
  sessions: Listed[]
}

export function NewSession({ conversations, engines, sessions }: Props) {
  const [chosen, choose] = useStored(localStorage, "engine")
  const engine = engines.includes(chosen) ? chosen : (engines.find((name) => name !== "demo") ?? engines[0] ?? "")
  const [cwd, setCwd] = useState(() => startingFolder() ?? sessions[0]?.cwd ?? ".")
  const [starting, setStarting] = useState(false)
  const [error, setError] = useState<Error | null>(null)
  /** An agent that makes no session before a login. */
  const [locked, setLocked] = useState<{ conversation: Conversation; content: Content } | null>(null)
  const foldersId = useId()

  async function begin(content: Content, open: (launch: RuntimeLaunch) => Promise<Conversation>) {
    setStarting(true)
    setError(null)
    try {
      const conversation = await open({ engine, cwd: cwd.trim() || "." })
      if (!conversation.sessionId) {
        setLocked({ conversation, content })
        return false
      }
      if (content.length > 0) {
        nameAfter(conversations.port, conversation, content)
        conversation.prompt(content)
      } else sessionStorage.setItem(`draft:${conversation.sessionId}`, sessionStorage.getItem("draft:new") ?? "")
      sessionStorage.removeItem("draft:new")
      if (!location.hash.includes("session=")) show(conversation.sessionId)
      return true
    } catch (failure) {
      setError(failure as Error)
      return false
    } finally {
      setStarting(false)
    }
  }

  function start(content: Content) {
    giveUp()
    return begin(content, (launch) => conversations.start(launch))
  }

  function giveUp() {
    locked?.conversation.close()
    setLocked(null)
    setError(null)
  }

  const login = locked?.conversation.snapshot().login
  return (
    <div className="start">
      <h1>What shall we work on?</h1>
      <Composer draftKey="new" placeholder={`Ask ${engineName(engine)} anything`} busy={starting} onSend={start}>
        <EnginePicker
          engines={engines}
          engine={engine}
          disabled={starting}
          onChange={(name) => {
            giveUp()
            choose(name)
          }}
        />
        {starting ? (
          <span className="pill" role="status">
            <LoaderCircle className="spin" /> Starting…
          </span>
        ) : (
          <button
            type="button"
            className="pill quiet"
            title="Start the agent to see its options"
            onClick={() => start([])}
          >
            <SlidersHorizontal /> Model and mode
          </button>
        )}
      </Composer>
      <label className="folder">
        <Folder />
        <input
          aria-label="Folder"
          list={foldersId}
          value={cwd === "." ? "" : cwd}
          placeholder="The runtime's own folder"
          spellCheck={false}
          autoCapitalize="off"
          onChange={(event) => setCwd(event.target.value)}
        />
      </label>
      <datalist id={foldersId}>
        {[...new Set(sessions.map((session) => session.cwd))].map((folder) => (
          <option key={folder} value={folder} />
        ))}
      </datalist>
      {locked && login && (
        <Login
          engine={engine}
          login={login}
          onLogin={(methodId) =>
            begin(locked.content, () => locked.conversation.login(methodId).then(() => locked.conversation))
          }
        />
      )}
      {error && <Failure error={error} />}
    </div>
  )
}
