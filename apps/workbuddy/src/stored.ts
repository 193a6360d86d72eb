/** State that the browser keeps. */

import { useState } from "react"

type Store = Pick<Storage, "getItem" | "setItem" | "removeItem">

let prefix = ""

/** Behind a server, the users of one origin each have their own drafts, choices and locks. Call it before drawing. */
export function keepApartFor(user: string) {
  prefix = `of ${JSON.stringify(user)} `
}

/** A name that no other user of this origin has. */
export function ownName(name: string) {
  return prefix + name
}

function ownPartOf(storage: Storage) {
  return {
    getItem: (key: string) => storage.getItem(ownName(key)),
    setItem: (key: string, value: string) => storage.setItem(ownName(key), value),
    removeItem: (key: string) => storage.removeItem(ownName(key)),
    keys: () => Object.keys(storage).flatMap((key) => (key.startsWith(prefix) ? [key.slice(prefix.length)] : [])),
  }
}

/** The user's part of `localStorage`. */
export const browserStore = ownPartOf(localStorage)
/** The user's part of `sessionStorage`. */
export const tabStore = ownPartOf(sessionStorage)

/** A string that is `""` until it is set. */
export function useStored(storage: Store, key: string) {
  const [value, setValue] = useState(() => storage.getItem(key) ?? "")
  function store(next: string) {
    setValue(next)
    if (next) storage.setItem(key, next)
    else storage.removeItem(key)
  }
  return [value, store] as const
}
