/** What the runtime answers to a question that a component asks for as long as it is shown. */

import { useCallback, useEffect, useState } from "react"

/**
 * Asks whenever `ask` changes, so make that with `useCallback`. Both `value` and `error` are missing until the
 * present `ask` has been answered. After `reload`, the former answer stays until the next has come.
 */
export function useAnswer<Value>(ask: () => Promise<Value>) {
  const [answer, setAnswer] = useState<{ to?: unknown; value?: Value; error?: Error }>({})
  const [round, setRound] = useState(0)
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new round asks again
  useEffect(() => {
    let wanted = true
    ask().then(
      (value) => wanted && setAnswer({ to: ask, value }),
      (error) => wanted && setAnswer({ to: ask, error }),
    )
    return () => {
      wanted = false
    }
  }, [ask, round])
  const reload = useCallback(() => setRound((last) => last + 1), [])
  const { value, error } = answer.to === ask ? answer : { value: undefined, error: undefined }
  return { value, error, reload }
}
