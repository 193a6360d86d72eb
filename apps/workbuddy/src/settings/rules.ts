/** Changes to a conversation's rules, which the runtime takes only as a whole list. */

import type { Rule } from "@alwith/api"
import { useChat, usePort } from "../chat"

/** A change is made to the list as the runtime has it now, and by one window at a time, so it undoes no other's. */
export function useChangeRules() {
  const port = usePort()
  const { conversationId } = useChat()
  return async (change: (rules: Rule[]) => Rule[]) => {
    async function apply() {
      const { rules } = await port.conversationGet({ conversationId })
      await port.conversationUpdate({ conversationId, rules: change(rules) })
    }
    // A page that is served over plain HTTP from another machine has no locks.
    await (navigator.locks ? navigator.locks.request(`rules of ${conversationId}`, apply) : apply())
  }
}

/** Equal for equal rules. A position would name another rule once another window has changed the list. */
export function identityOf({ then, kind, command, paths }: Rule) {
  return JSON.stringify([then, kind, command, paths])
}
