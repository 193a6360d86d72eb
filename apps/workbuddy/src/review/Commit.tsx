/** Commits a conversation's changes. The message is kept until a commit has it. */

import { type CommitResult, describeError, reasonOf } from "@alwith/api"
import { Check, GitCommitHorizontal, LoaderCircle } from "lucide-react"
import { useRef, useState } from "react"
import { useChat } from "../chat"
import { useAction } from "../parts/action"
import { isComposing } from "../parts/keys"
import { Failure, Problem } from "../parts/Problem"
import { browserStore, useStored } from "../stored"
import { t } from "./words"

/** `branch` is that of the conversation's worktree, if it has one. */
export function Commit({ branch }: { branch: string | undefined }) {
  const chat = useChat()
  const action = useAction()
  const box = useRef<HTMLTextAreaElement>(null)
  const [message, setMessage] = useStored(browserStore, `commit:${chat.conversationId}`)
  const [made, setMade] = useState<CommitResult | null>(null)

  function commit() {
    if (!message.trim()) return
    action.run(async () => {
      setMade(null)
      setMade(await chat.commit(message))
      setMessage("")
      box.current?.focus()
    })
  }

  return (
    <div className="commit">
      <textarea
        ref={box}
        className="review-text"
        aria-label={t.commitMessage}
        placeholder={t.commitMessage}
        rows={2}
        readOnly={action.busy}
        value={message}
        onChange={(event) => setMessage(event.target.value)}
        onKeyDown={(event) =>
          event.key === "Enter" && (event.ctrlKey || event.metaKey) && !isComposing(event) && commit()
        }
      />
      {action.error && <CommitFailure error={action.error} />}
      <footer>
        <p className="detail" aria-live="polite">
          {made && <Check />}
          {made
            ? t.committed(made.paths.length, made.commit.slice(0, 7), made.branch ?? "HEAD")
            : t.commitTakes(branch)}
        </p>
        <button type="button" className="primary" disabled={!message.trim()} onClick={commit}>
          {action.busy ? <LoaderCircle className="spin" /> : <GitCommitHorizontal />} {t.commit}
        </button>
      </footer>
    </div>
  )
}

/** The runtime gives all of these the reason `git_failed`. A hook may print anything, so it comes first. */
const CAUSES = [
  ["a hook refused", t.hookRefused],
  ["is not in a git repository", t.noRepository],
  ["does not know who you are", t.noIdentity],
  ["nothing to commit", t.nothingToCommit],
] as const

function CommitFailure({ error }: { error: Error }) {
  const cause = reasonOf(error) === "git_failed" && CAUSES.find(([words]) => error.message.includes(words))?.[1]
  if (!cause) return <Failure error={error} />
  return (
    <Problem title={cause.title}>
      <p>{cause.advice}</p>
      {cause === t.hookRefused && <pre>{describeError(error)}</pre>}
    </Problem>
  )
}
