/** A conversation's settings, as items for its menu. */

import type { ConversationSnapshot } from "@alwith/api"
import { ListChecks, Plug } from "lucide-react"
import { useState } from "react"
import { RulesDialog } from "./RulesDialog"
import { ServersDialog } from "./ServersDialog"
import { t } from "./words"

/** Draw the `dialog` outside the menu, which hides what is in it when it closes. */
export function useSettings(snapshot: ConversationSnapshot) {
  const [shown, show] = useState<"rules" | "servers" | null>(null)
  const Shown = shown === "rules" ? RulesDialog : ServersDialog
  return {
    items: [
      { icon: <ListChecks />, name: t.rulesItem, open: () => show("rules") },
      { icon: <Plug />, name: t.serversItem, open: () => show("servers") },
    ],
    dialog: shown && <Shown snapshot={snapshot} onClose={() => show(null)} />,
  }
}
