/** The page that starts a conversation: a composer, with an engine and a folder already chosen. */

import type { ConversationInfo } from "@alwith/api"
import { Folder } from "lucide-react"
import { useState } from "react"
import { usePort } from "../chat"
import { Composer } from "../composer/Composer"
import { takeDraft } from "../composer/drafts"
import { EnginePicker } from "../composer/Options"
import { sendToNew } from "../composer/sending"
import { engineName } from "../names"
import { useAction } from "../parts/action"
import { Failure } from "../parts/Problem"
import { show, startingFolder } from "../shell/route"
import { useStored } from "../stored"
import { useEngines } from "./engines"

export function StartPage({ recent }: { recent: ConversationInfo[] }) {
  const port = usePort()
  const engines = useEngines() ?? []
  const [chosen, choose] = useStored(localStorage, "engine")
  const engine = engines.includes(chosen) ? chosen : (engines.find((name) => name !== "demo") ?? engines[0] ?? "")
  const [cwd, setCwd] = useState(() => startingFolder() ?? recent[0]?.cwd ?? ".")
  const { run, busy, error } = useAction()
  const start = () => run(async () => show(await sendToNew(port, { launch: { engine, cwd } }, takeDraft("new"))))
  return (
    <div className="start">
      <h1>What shall we work on?</h1>
      <Composer draftKey="new" placeholder={`Ask ${engineName(engine)} anything`} busy={busy} onSend={start}>
        <EnginePicker engines={engines} engine={engine} disabled={busy} onChange={choose} />
      </Composer>
      <label className="folder">
        <Folder />
        <input aria-label="Folder" value={cwd} onChange={(event) => setCwd(event.target.value)} />
      </label>
      {error && <Failure error={error} />}
    </div>
  )
}
