// What the end-to-end tests share: a real runtime in a scratch directory, with real agents on a mock model.

export { COMPACT, expectAllFormsAlike, expectFormsAlike, FULL, foldOf } from "./compact.ts"
export { until, untilSnapshot } from "./deadline.ts"
export { BINARY, MORE_AGENTS, REAL_AGENTS, REAL_ENGINES, ROOT } from "./engines.ts"
export { choose, counted, GREETING, INFO, outline, replyOf, text, turnOf } from "./mock.ts"
export { picker } from "./picker.ts"
export { descendantsOf, firstLine, isAlive, pidOf, stopProcess } from "./processes.ts"
export { Registry } from "./registry.ts"
export { Relay } from "./relay.ts"
export { git, makeRepository } from "./repository.ts"
export { Rig } from "./rig.ts"
export { turnAway } from "./unavailable.ts"
