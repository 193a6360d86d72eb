/** Folds notices. They stand beside a turn's items, so that one never splits a message or begins a turn. */

import { isOpen, patchRecord } from "./lifecycle.js"
import { maybe, text, variant } from "./shapes.js"
import type { Notice } from "./types.js"

/** A turn keeps its last so many. */
const MAX_NOTICES = 32

export const notice = variant({ severity: maybe(text), title: text, description: maybe(text) }, (draft, update) => {
  const { severity, title, description = null } = update
  const added = (notices: Notice[] = []) =>
    [...notices, { severity: severity ?? "info", title, description, at: draft.now }].slice(-MAX_NOTICES)
  if (isOpen(draft)) patchRecord(draft, { notices: added(draft.records.at(-1)?.notices) })
  else draft.set("notices", added(draft.session.notices))
})
