/** An agent's plan: a list of steps, a document, or a file. */

import { isPlanItems, isPlanMarkdown, type PlanItem } from "@alwith/api"
import { Circle, CircleCheck, CircleDot, CircleSlash, ListChecks } from "lucide-react"
import { Verbatim } from "../text/Code"
import { Link } from "../text/Link"
import { Markdown } from "../text/Markdown"
import { t as textWords } from "../text/words"
import { Card } from "./Card"
import { t, wordFor } from "./words"

const ICONS = new Map([
  ["completed", CircleCheck],
  ["in_progress", CircleDot],
  ["cancelled", CircleSlash],
])

export function Plan({ plan }: Pick<PlanItem, "plan">) {
  const steps = isPlanItems(plan) ? plan.entries.filter((step) => step.status !== "cancelled") : []
  const done = steps.filter((step) => step.status === "completed").length
  const progress = steps.length > 0 && <span className="status">{t.progress(done, steps.length)}</span>
  return (
    <Card icon={<ListChecks />} title={t.plan} status={progress} open={steps.length === 0 || done < steps.length}>
      <Content plan={plan} />
    </Card>
  )
}

function Content({ plan }: Pick<PlanItem, "plan">) {
  if (isPlanMarkdown(plan)) return <Markdown text={plan.content} />
  if (isPlanItems(plan)) {
    return (
      <ol className="steps">
        {plan.entries.map(({ content, status }, index) => {
          const Icon = ICONS.get(status) ?? Circle
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: steps have no id
            <li key={index} data-status={status}>
              <Icon role="img" aria-label={wordFor(t.steps, status) ?? status} /> {content}
            </li>
          )
        })}
      </ol>
    )
  }
  if ("uri" in plan && typeof plan.uri === "string") {
    return (
      <p>
        {t.planFile} <Link href={plan.uri}>{plan.uri.replace(/^file:\/\//, "")}</Link>
      </p>
    )
  }
  return <Verbatim text={JSON.stringify(plan, null, 2)} label={textWords.copyCode} />
}
