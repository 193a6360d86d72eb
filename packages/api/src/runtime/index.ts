// `@alwith/api/runtime`: the clients of alwith-runtime, and the types of its frames.

export type { InitializeResponse } from "./acp.js"
export type { RuntimeClient } from "./client.js"
export { EngineLogin, type EngineLoginOptions, type EngineLoginResult } from "./engine-login.js"
export { describeError, isAuthRequired, pathsOf, RuntimeRequestError, reasonOf } from "./errors.js"
export { FrameRuntimeClient, type HistoryQuery } from "./frame-client.js"
export { observeRunStates, type RunStatesObserver } from "./run-states.js"
export type * from "./types.js"
export {
  type ConnectionState,
  type TokenSource,
  WebSocketRuntimeClient,
  type WebSocketRuntimeClientOptions,
} from "./websocket-client.js"
