/** State that the browser keeps. */

import { useState } from "react"

/** A string that is `""` until it is set. */
export function useStored(storage: Storage, key: string) {
  const [value, setValue] = useState(() => storage.getItem(key) ?? "")
  function store(next: string) {
    setValue(next)
    if (next) storage.setItem(key, next)
    else storage.removeItem(key)
  }
  return [value, store] as const
}
