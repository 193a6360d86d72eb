/** The MCP servers with which this tab starts its conversations. */

import { Plug } from "lucide-react"
import { useState } from "react"
import { createPortal } from "react-dom"
import { Dialog } from "../parts/Dialog"
import { tabStore, useStored } from "../stored"
import { ServerList } from "./ServerList"
import { lacksSecrets, outlinesOf, settingsOf } from "./servers"
import { t } from "./words"

/** Holds the labels that a new conversation gets. */
const KEY = "servers"

/** The options that give a new conversation its servers. It throws if a reload has forgotten their secrets. */
export function startServers() {
  const outlines = outlinesOf(JSON.parse(tabStore.getItem(KEY) ?? "{}"))
  if (outlines.some(lacksSecrets)) throw new Error(t.secretsBeforeStart)
  return settingsOf(outlines)
}

export function StartServers() {
  const [labels, setLabels] = useStored(tabStore, KEY)
  const [open, setOpen] = useState(false)
  const saved = outlinesOf(JSON.parse(labels || "{}"))
  return (
    <>
      <button type="button" className="quiet start-servers" onClick={() => setOpen(true)}>
        <Plug /> {t.servers}
        {saved.length > 0 && ` (${saved.length})`}
        {saved.some(lacksSecrets) && <span className="field-complaint">{t.needSecrets}</span>}
      </button>
      {/* Outside the start page's row, whose fields have a style of their own. */}
      {open &&
        createPortal(
          <Dialog title={t.servers} onClose={() => setOpen(false)}>
            <ServerList
              saved={saved}
              needsSecrets
              onSave={async (outlines) => setLabels(JSON.stringify(settingsOf(outlines).labels))}
            />
          </Dialog>,
          document.body,
        )}
    </>
  )
}
