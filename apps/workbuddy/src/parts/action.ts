/** Something that the user asks for and then waits for. */

import { useRef, useState } from "react"

const caught = new WeakSet<object>()

/** Whether an action has failed with `error`, and so shows it. A conversation's snapshot has the same error. */
export const wasCaught = (error: Error) => caught.has(error)

/** `run` does one piece of work at a time, so a double click acts once. It tells whether the work succeeded. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error: Error | null }>({ busy: false, error: null })
  const running = useRef(false)
  async function run(work: () => Promise<unknown>): Promise<boolean> {
    if (running.current) return false
    running.current = true
    setState({ busy: true, error: null })
    try {
      await work()
      setState({ busy: false, error: null })
      return true
    } catch (error) {
      caught.add(Object(error))
      setState({ busy: false, error: error as Error })
      return false
    } finally {
      running.current = false
    }
  }
  return { ...state, run, dismiss: () => setState({ ...state, error: null }) }
}
