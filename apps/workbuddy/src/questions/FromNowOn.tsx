/** Adds the rule that allows a permission's command. The runtime then answers the permission by that rule. */

import { type ConversationQuestion, type Rule, ruleToAllow } from "@alwith/api"
import { useState } from "react"
import { useAction } from "../parts/action"
import { Dialog } from "../parts/Dialog"
import { Failure } from "../parts/Problem"
import { useChangeRules } from "../settings/rules"
import { AnswerButtons } from "./AnswerButtons"
import { Exact } from "./Exact"
import { t } from "./words"

export function FromNowOn({ question, rules }: { question: ConversationQuestion; rules: readonly Rule[] }) {
  const changeRules = useChangeRules()
  const [asking, setAsking] = useState(false)
  // Once used, the button outlasts the offer, since the dialog gives the focus back to it.
  const [hasAsked, setHasAsked] = useState(false)
  const { run, error } = useAction()
  const offer = ruleToAllow(question, rules)
  if (!offer && !hasAsked) return null

  function ask() {
    if (!offer) return
    setAsking(true)
    setHasAsked(true)
  }

  function withRule(latest: Rule[]) {
    const found = ruleToAllow(question, latest)
    return found ? latest.toSpliced(found.index, 0, found.rule) : latest
  }

  async function add() {
    if (await run(() => changeRules(withRule))) setAsking(false)
  }

  return (
    <>
      <button type="button" className="quiet from-now-on" aria-disabled={!offer} onClick={ask}>
        <span>{t.fromNowOn}</span>
      </button>
      {asking && (
        <Dialog title={t.fromNowOnTitle} onClose={() => setAsking(false)}>
          <p>{t.willAllow}</p>
          <Exact text={ruleToAllow(question, [])?.rule.command ?? ""} />
          <p className="detail">{t.alsoArguments}</p>
          <Failure error={error} />
          <AnswerButtons>
            <button type="button" onClick={() => setAsking(false)}>
              {t.cancel}
            </button>
            <button type="button" className="primary" onClick={add}>
              {t.addRule}
            </button>
          </AnswerButtons>
        </Dialog>
      )}
    </>
  )
}
