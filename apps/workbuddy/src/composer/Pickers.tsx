/** A conversation's pickers, and what they ask before they act. */

import type { ConversationSnapshot } from "@alwith/api"
import { LoaderCircle } from "lucide-react"
import { useState } from "react"
import { leaveToSnapshot, useChat } from "../chat"
import { engineName } from "../names"
import { Dialog } from "../parts/Dialog"
import { useEngines } from "../start/engines"
import { EnginePicker, Options } from "./Options"
import { t } from "./words"

export function Pickers({ snapshot: { engine, session, turnId, state } }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const engines = useEngines() ?? []
  const [proposed, propose] = useState<string | null>(null)
  const [switching, setSwitching] = useState<string | null>(null)

  async function switchTo(name: string) {
    propose(null)
    setSwitching(name)
    await chat.switchEngine({ engine: name }).catch(leaveToSnapshot)
    setSwitching(null)
  }

  return (
    <>
      <EnginePicker
        engines={engines}
        engine={switching ?? engine}
        disabled={switching !== null}
        onChange={turnId === null ? switchTo : propose}
      />
      {switching || (state === "starting" && session.configOptions.length === 0) ? (
        <span className="pill">
          <LoaderCircle className="spin" /> {t.starting}
        </span>
      ) : (
        <Options
          options={session.configOptions}
          onChange={(id, value) => chat.setConfigOption(id, value).catch(leaveToSnapshot)}
        />
      )}
      {proposed && (
        <Dialog title={t.switchTo(engineName(proposed))} onClose={() => propose(null)}>
          <p>{t.switchCancels(engineName(engine))}</p>
          <div className="actions">
            <button type="button" onClick={() => propose(null)}>
              {t.keepWorking}
            </button>
            <button type="button" className="danger" onClick={() => switchTo(proposed)}>
              {t.stopAndSwitch}
            </button>
          </div>
        </Dialog>
      )}
    </>
  )
}
