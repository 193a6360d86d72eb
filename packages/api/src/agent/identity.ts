// When two sightings are of one request.

import type { RuntimePendingAgentRequest } from "../runtime/types.js"

type Sighting = Pick<RuntimePendingAgentRequest, "id" | "position">

/** An id may be used again once it is answered; positions, where the port gives them, tell those uses apart. */
export function isSameRequest(a: Sighting, b: Sighting): boolean {
  return a.id === b.id && (a.position == null || b.position == null || a.position === b.position)
}
