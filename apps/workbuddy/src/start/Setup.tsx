/** What the start page offers beside a first message: more agents, a login, and an import. */

import { Blocks, Download, KeyRound } from "lucide-react"
import { type ReactNode, useState } from "react"
import { Dialog } from "../parts/Dialog"
import { Agents } from "./Agents"
import { Import } from "./Import"
import { LoginDialog } from "./Login"
import { t } from "./words"

interface Props {
  engines: string[]
  engine: string
  cwd?: string
  onInstalled(engine: string): void
  /** More buttons. */
  children?: ReactNode
}

export function Setup({ engines, engine, cwd, onInstalled, children }: Props) {
  const [dialog, setDialog] = useState<"agents" | "login" | "import" | null>(null)
  // The offer stays after the first install, to show how that went.
  const [firstRun] = useState(() => engines.every((name) => name === "demo"))
  const close = () => setDialog(null)
  return (
    <>
      <div className="start-links">
        {!firstRun && (
          <button type="button" className="quiet" onClick={() => setDialog("agents")}>
            <Blocks /> {t.agents}
          </button>
        )}
        {engine && engine !== "demo" && (
          <>
            <button type="button" className="quiet" onClick={() => setDialog("login")}>
              <KeyRound /> {t.logIn}
            </button>
            <button type="button" className="quiet" onClick={() => setDialog("import")}>
              <Download /> {t.import}
            </button>
          </>
        )}
        {children}
      </div>
      {firstRun && (
        <section className="panel" aria-label={t.firstAgent}>
          <h2>
            <Blocks /> {t.firstAgent}
          </h2>
          <p>{t.demoOnly}</p>
          <Agents onInstalled={onInstalled} />
        </section>
      )}
      {dialog === "agents" && (
        <Dialog title={t.agents} onClose={close}>
          <Agents onInstalled={onInstalled} />
        </Dialog>
      )}
      {dialog === "login" && <LoginDialog engine={engine} cwd={cwd} onClose={close} />}
      {dialog === "import" && <Import engine={engine} cwd={cwd} onLogin={() => setDialog("login")} onClose={close} />}
    </>
  )
}
