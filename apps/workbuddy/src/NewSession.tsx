/** The page that starts a session: a composer, with an engine and a folder already chosen. */

import type { Conversation } from "@alwith/api"
import { Folder, LoaderCircle, SlidersHorizontal } from "lucide-react"
import { useId, useState } from "react"
import { Composer } from "./composer/Composer"
import { putBack, takeDraft } from "./composer/drafts"
import { EnginePicker } from "./composer/Options"
import type { Conversations } from "./conversations"
import { Failure, Login } from "./Problem"
import { show, shownSession, startingFolder } from "./route"
import { engineName, type Listed } from "./sessions"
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
  const [locked, setLocked] = useState<{ conversation: Conversation; send: boolean } | null>(null)
  const foldersId = useId()

  /** The draft stays in the composer until there is a session for it. */
  async function begin(opening: Promise<Conversation>, send: boolean) {
    setStarting(true)
    setError(null)
    try {
      const conversation = await opening
      if (!conversation.sessionId) return setLocked({ conversation, send })
      const content = takeDraft("new")
      if (send && content.length > 0) conversations.send(conversation, content)
      else putBack(conversation.sessionId, content)
      if (shownSession() === null) show(conversation.sessionId)
    } catch (failure) {
      setError(failure as Error)
    } finally {
      setStarting(false)
    }
  }

  function start(send: boolean) {
    giveUp()
    begin(conversations.start({ engine, cwd: cwd.trim() || "." }), send)
  }

  function giveUp() {
    if (locked) conversations.close(locked.conversation)
    setLocked(null)
    setError(null)
  }

  const login = locked?.conversation.snapshot().login
  return (
    <div className="start">
      <h1>What shall we work on?</h1>
      <Composer
        draftKey="new"
        placeholder={`Ask ${engineName(engine)} anything`}
        busy={starting}
        onSend={() => start(true)}
      >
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
            onClick={() => start(false)}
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
          onLogin={(input) =>
            begin(
              locked.conversation.login(input).then(() => locked.conversation),
              locked.send,
            )
          }
        />
      )}
      {error && <Failure error={error} />}
    </div>
  )
}
