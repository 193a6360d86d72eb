/** The engines that the runtime offers. */

import { useEffect, useState } from "react"
import { usePort } from "../chat"

/** Null until they are known. */
export function useEngines() {
  const port = usePort()
  const [engines, setEngines] = useState<string[] | null>(null)
  useEffect(() => {
    // It fails only when the connection does, which the page shows.
    port.engines().then(
      (all) => setEngines(all.map(({ name }) => name)),
      () => {},
    )
  }, [port])
  return engines
}
