/** The page that starts a conversation: a composer, with an engine and a folder already chosen. */

import type { ConversationInfo } from "@alwith/api"
import { usePort } from "../chat"
import { Composer } from "../composer/Composer"
import { type Content, takeDraft } from "../composer/drafts"
import { EnginePicker } from "../composer/Options"
import { sendToNew } from "../composer/sending"
import { engineName } from "../names"
import { useAction } from "../parts/action"
import { Failure } from "../parts/Problem"
import { StartServers, startServers } from "../settings/StartServers"
import { show } from "../shell/route"
import { browserStore, tabStore, useStored } from "../stored"
import { useEngines } from "./engines"
import { FolderField } from "./FolderField"
import { recentFolders, useFolder } from "./folder"
import { Setup } from "./Setup"
import { t } from "./words"

export function StartPage({ recent }: { recent: ConversationInfo[] }) {
  const port = usePort()
  const known = useEngines()
  const engines = known ?? []
  const [chosen, choose] = useStored(browserStore, "engine")
  const engine = engines.includes(chosen) ? chosen : (engines.find((name) => name !== "demo") ?? engines[0] ?? "")
  const folders = recentFolders(recent)
  const folder = useFolder(folders)
  const cwd = folder.listing?.path
  const [inWorktree, setInWorktree] = useStored(tabStore, "worktree")
  const { run, busy, error } = useAction()

  /** Null if the folder cannot be used. */
  async function options() {
    const found = await folder.check()
    if (!found) return null
    const worktree = found.repository && Boolean(inWorktree)
    return { launch: { engine, cwd: found.path }, worktree, ...startServers() }
  }

  async function start(content: Content) {
    const conversationId = await sendToNew(port, options(), content)
    if (conversationId) show(conversationId)
  }

  return (
    <div className="start">
      <h1>{t.heading}</h1>
      <Composer
        draftKey="new"
        placeholder={t.ask(engineName(engine))}
        busy={busy}
        findFiles={cwd ? (query) => port.findFiles({ cwd, query }) : undefined}
        onOptions={() => run(() => start([]))}
        onSend={() => run(() => start(takeDraft("new")))}
      >
        <EnginePicker engines={engines} engine={engine} disabled={busy} onChange={choose} />
      </Composer>
      <FolderField folder={folder} recent={folders}>
        {folder.listing?.repository && (
          <label className="start-check" title={t.worktreeHint}>
            <input
              type="checkbox"
              checked={Boolean(inWorktree)}
              onChange={(event) => setInWorktree(event.target.checked ? "yes" : "")}
            />
            {t.inWorktree}
          </label>
        )}
      </FolderField>
      <Failure error={error} />
      {known && (
        <Setup engines={engines} engine={engine} cwd={cwd} onInstalled={choose}>
          <StartServers />
        </Setup>
      )}
    </div>
  )
}
