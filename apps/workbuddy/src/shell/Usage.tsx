/** How full the agent's context is, and what the session has cost. */

import type { Session } from "@alwith/api"
import { t } from "./words"

export function Usage({ session: { usage, cost } }: { session: Session }) {
  const percent = usage?.size ? Math.min(100, Math.round((100 * usage.used) / usage.size)) : null
  return (
    <span
      className={percent !== null && percent >= 80 ? "usage full" : "usage"}
      title={usage ? t.tokens(usage.used.toLocaleString(), usage.size.toLocaleString()) : undefined}
    >
      {percent !== null && (
        <>
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx={8} cy={8} r={6.5} />
            <circle cx={8} cy={8} r={6.5} pathLength={100} strokeDasharray={`${percent} 100`} />
          </svg>
          <span>
            {percent}%<span className="wide"> {t.ofContext}</span>
          </span>
        </>
      )}
      {cost && (percent === null ? <span>{money(cost)}</span> : <span className="wide">· {money(cost)}</span>)}
    </span>
  )
}

function money({ amount, currency }: NonNullable<Session["cost"]>) {
  if (!/^[a-z]{3}$/i.test(currency)) return `${amount} ${currency}`
  return new Intl.NumberFormat(undefined, { style: "currency", currency }).format(amount)
}
