/** A conversation's MCP servers. An agent is given them when it starts, so a change may want a restart. */

import type { ConversationSnapshot } from "@alwith/api"
import { useState } from "react"
import { isWorking, useChat, usePort } from "../chat"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Failure } from "../parts/Problem"
import { ServerList } from "./ServerList"
import { changeOf, type Outline, outlinesOf } from "./servers"
import { t } from "./words"

export function ServersDialog({ snapshot, onClose }: { snapshot: ConversationSnapshot; onClose(): void }) {
  const port = usePort()
  const { conversationId, labels, agentId, waitsFor, readOnly } = snapshot
  const saved = outlinesOf(labels)
  /** An agent that was running at the last change does not know of it. */
  const [lastChange, setLastChange] = useState<{ wasRunning: boolean; id: number } | null>(null)

  async function save(outlines: Outline[]) {
    await port.conversationUpdate({ conversationId, ...changeOf(saved, outlines) })
    setLastChange({ wasRunning: agentId !== null, id: (lastChange?.id ?? 0) + 1 })
  }

  return (
    <Dialog title={t.servers} onClose={onClose}>
      <ServerList saved={saved} needsSecrets={waitsFor === "launch"} readOnly={readOnly} onSave={save} />
      {lastChange && <RestartOffer key={lastChange.id} snapshot={snapshot} wasRunning={lastChange.wasRunning} />}
    </Dialog>
  )
}

function RestartOffer({ snapshot, wasRunning }: { snapshot: ConversationSnapshot; wasRunning: boolean }) {
  const chat = useChat()
  const { run, busy, error } = useAction()
  const [restarted, setRestarted] = useState(false)
  const isOff = busy || isWorking(snapshot) || restarted

  async function restart() {
    await chat.stop()
    await chat.wake()
    setRestarted(true)
  }

  return (
    <>
      <div className="settings-effect">
        <p role="status">
          {restarted ? t.restarted : wasRunning ? t.restartHint : t.nextAgent}{" "}
          {wasRunning && !restarted && isWorking(snapshot) && t.restartLater}
        </p>
        {wasRunning && (
          <button type="button" aria-disabled={isOff} onClick={() => isOff || run(restart)}>
            {t.restart}
          </button>
        )}
      </div>
      <Failure error={error} />
    </>
  )
}
