/** After a restart of the runtime: gives it the MCP servers again, and asks for the secrets that this page lacks. */

import type { ConversationSnapshot } from "@alwith/api"
import { KeyRound } from "lucide-react"
import { startTransition, useEffect, useRef, useState } from "react"
import { usePort } from "../chat"
import { focusComposer } from "../composer/focus"
import { useAction } from "../parts/action"
import { Failure } from "../parts/Problem"
import { ServersDialog } from "./ServersDialog"
import { lacksSecrets, outlinesOf, settingsOf } from "./servers"
import { t } from "./words"

export function SecretsNeeded({ snapshot }: { snapshot: ConversationSnapshot }) {
  return snapshot.waitsFor === "launch" && !snapshot.readOnly ? <Panel snapshot={snapshot} /> : null
}

function Panel({ snapshot }: { snapshot: ConversationSnapshot }) {
  const port = usePort()
  const { conversationId, labels, engine, cwd } = snapshot
  const [entering, setEntering] = useState(false)
  const [hasTried, setTried] = useState(false)
  const hasBegun = useRef(false)
  const { run, error } = useAction()
  const outlines = outlinesOf(labels)
  const isLacking = outlines.some(lacksSecrets)
  const canGive = outlines.length > 0 && !isLacking && !hasTried

  /** A bare `launch` takes the place of one whose secrets are lost. */
  function give(launch?: { engine: string; cwd: string }) {
    return port.conversationUpdate({ conversationId, launch, mcpServers: settingsOf(outlines).mcpServers })
  }

  async function giveServers() {
    try {
      await give()
    } finally {
      // As late as the snapshot, so that the panel does not flash up before that.
      requestAnimationFrame(() => startTransition(() => setTried(true)))
    }
  }

  useEffect(() => {
    if (canGive && !hasBegun.current) run(giveServers)
    hasBegun.current ||= canGive
  })

  if (canGive) return null
  return (
    <section ref={leaveFocusToComposer} className="panel forgotten" aria-label={t.forgotten}>
      <h2>
        <KeyRound /> {t.forgotten}
      </h2>
      <p>{isLacking ? t.forgottenServers : t.forgottenElsewhere}</p>
      <Failure error={error} />
      <div className="actions">
        <button
          type="button"
          className="primary"
          onClick={() => (isLacking ? setEntering(true) : run(() => give({ engine, cwd })))}
        >
          {isLacking ? t.enterSecrets : t.goOnWithout}
        </button>
      </div>
      {entering && <ServersDialog snapshot={snapshot} onClose={() => setEntering(false)} />}
    </section>
  )
}

function leaveFocusToComposer(panel: HTMLElement) {
  return () => {
    // Until the panel is gone, its dialog keeps the focus.
    if (panel.contains(document.activeElement)) queueMicrotask(focusComposer)
  }
}
