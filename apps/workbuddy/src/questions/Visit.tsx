/** A question that is answered on a web page. The user sees where it leads before anything is opened. */

import { isUrlElicitation, type PendingElicitation } from "@alwith/api"
import { Link } from "../text/Link"
import { AnswerButtons } from "./AnswerButtons"
import { Asked } from "./Asked"
import { Exact } from "./Exact"
import type { QuestionProps } from "./Question"
import { t } from "./words"

export function Visit({ params, snapshot, onAnswer }: QuestionProps & { params: PendingElicitation["params"] }) {
  const address = isUrlElicitation(params) ? params.url : null
  const page = address && /^https?:\/\//i.test(address) && URL.canParse(address) ? new URL(address) : null
  return (
    <>
      <Asked heading={params.message} snapshot={snapshot}>
        {page ? (
          <p>
            {t.leadsTo} <strong>{page.host}</strong>
          </p>
        ) : (
          <p>{address ? t.noWebPage : t.unknownQuestion}</p>
        )}
        {address && <Exact text={page?.href ?? address} />}
      </Asked>
      <AnswerButtons disabled={snapshot.readOnly}>
        {page && !snapshot.readOnly && (
          <Link href={page.href} className="button primary" onClick={() => onAnswer({ action: "accept" })}>
            {t.open}
          </Link>
        )}
        <button type="button" onClick={() => onAnswer({ action: "decline" })}>
          {t.decline}
        </button>
      </AnswerButtons>
    </>
  )
}
