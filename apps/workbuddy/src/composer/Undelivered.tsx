/** The prompts that failed before they reached the agent. They stay until they are sent again or taken back. */

import { type ConversationSnapshot, describeError, reasonOf, type UndeliveredPrompt } from "@alwith/api"
import { useChat } from "../chat"
import { useAction } from "../parts/action"
import { Problem } from "../parts/Problem"
import { putAllBack } from "./drafts"
import { firstLine, LastWords } from "./Endings"
import { leaving } from "./focus"
import { Prompts, Summary } from "./Waiting"
import { t } from "./words"

/** The label `dealtWith` names the last one that the user has dealt with, so that every window knows. */
export function openFailures({ undelivered = [], labels }: ConversationSnapshot) {
  return undelivered.slice(undelivered.findIndex(({ id }) => id === labels.dealtWith) + 1)
}

export function Undelivered({ snapshot }: { snapshot: ConversationSnapshot }) {
  const chat = useChat()
  const { run, error: refusal } = useAction()
  const prompts = openFailures(snapshot)
  const last = prompts.at(-1)
  if (!last) return null
  const { error } = last
  const reason = reasonOf(error)
  const isForgotten = reason === "session_forgotten" && reasonOf(snapshot.failure) === reason
  const [title, advice] = (reason && t.undelivered[reason]) || [t.notDelivered]

  const retry = async () => {
    if (isForgotten) await chat.carryOn()
    for (const prompt of prompts) await chat.send(prompt.content, { id: retryId(prompt) })
    await chat.setLabels({ dealtWith: last.id })
  }
  const takeBack = async () => {
    putAllBack(snapshot.conversationId, prompts)
    await chat.setLabels({ dealtWith: last.id })
  }

  return (
    <Problem title={title}>
      {advice && <p>{advice}</p>}
      <Prompts label={t.unsent}>
        {prompts.map(({ id, content }) => (
          <li key={id}>
            <Summary content={content} />
          </li>
        ))}
      </Prompts>
      {!snapshot.readOnly && (
        <div className="actions">
          <button type="button" className="primary" onClick={leaving(() => run(retry))}>
            {isForgotten ? t.carryOn : t.tryAgain}
          </button>
          <button type="button" onClick={leaving(() => run(takeBack))}>
            {t.takeBack}
          </button>
        </div>
      )}
      <p className="detail">
        {reason === "agent_exited" && !refusal ? firstLine(error) : describeError(refusal ?? error)}
      </p>
      {reason === "agent_exited" && <LastWords error={error} />}
    </Problem>
  )
}

/** The same in every window, so that two who try again send it once. */
function retryId({ id }: UndeliveredPrompt) {
  const [, first, tries = 0] = /^(.*?)(?:~(\d+))?$/s.exec(id) ?? []
  return `${first}~${Number(tries) + 1}`
}
