/** The agent no longer takes a model, mode or other option that was chosen for this conversation. */

import { type ConversationSnapshot, describeError } from "@alwith/api"
import { useChat, usePort } from "../chat"
import { useAction } from "../parts/action"
import { Problem } from "../parts/Problem"
import { leaving } from "./focus"
import { t } from "./words"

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
