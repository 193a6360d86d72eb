// `@alwith/api/node`: a runtime that lives and ends with this process, or the running daemon.

export { startTestRuntime, type TestRuntime, type TestRuntimeOptions } from "../testing/runtime.js"
export { type ConnectOptions, connect } from "./connect.js"
export { type Engine, ProcessRuntimeClient, type ProcessRuntimeClientOptions } from "./process-client.js"
