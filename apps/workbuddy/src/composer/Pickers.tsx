/** A conversation's pickers, and what they ask before they act. */

import { type ConversationSnapshot, describeError } from "@alwith/api"
import { LoaderCircle } from "lucide-react"
import { useState } from "react"
import { leaveToSnapshot, useChat, usePort } from "../chat"
import { engineName } from "../names"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Problem } from "../parts/Problem"
import { useEngines } from "../start/engines"
import { leaving } from "./focus"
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

/** The agent no longer takes a model, mode or other option that was chosen for this conversation. */
export function RefusedOption({ snapshot }: { snapshot: ConversationSnapshot }) {
  const [port, chat] = [usePort(), useChat()]
  const { conversationId, options, failure, readOnly } = snapshot
  const { run, error } = useAction()
  const cause = error ?? failure
  const dropChoices = () =>
    port.conversationUpdate({
      conversationId,
      options: Object.fromEntries(Object.keys(options).map((configId) => [configId, null])),
    })
  return (
    <Problem title={t.optionRefused}>
      <p>{t.chooseAnother}</p>
      {cause && <p className="detail">{describeError(cause)}</p>}
      {!readOnly && (
        <div className="actions">
          <button type="button" onClick={leaving(() => run(dropChoices))}>
            {t.useDefaults}
          </button>
          <button type="button" onClick={leaving(() => run(() => chat.wake()))}>
            {t.tryAgain}
          </button>
        </div>
      )}
    </Problem>
  )
}
