/** What the runtime answers to a question that a component asks for as long as it is shown. */

import { useCallback, useEffect, useState } from "react"

/**
 * Asks whenever `ask` changes, so make that with `useCallback`. Both `value` and `error` are missing until the
 * present `ask` has been answered. After `reload`, the former answer stays until the next has come.
 */
export function useAnswer<Value>(ask: () => Promise<Value>) {
  const [answer, setAnswer] = useState<{ to?: unknown; round?: number; value?: Value; error?: Error }>({})
  const [round, setRound] = useState(0)
  useEffect(() => {
    let wanted = true
    ask().then(
      (value) => wanted && setAnswer({ to: ask, round, value }),
      (error) => wanted && setAnswer({ to: ask, round, error }),
    )
    return () => {
      wanted = false
    }
  }, [ask, round])
  const reload = useCallback(() => setRound((last) => last + 1), [])
  const { value, error } = answer.to === ask ? answer : { value: undefined, error: undefined }
  return { value, error, reload, asking: answer.to !== ask || answer.round !== round }
}
