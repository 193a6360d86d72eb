// `@alwith/api/testing`: a disposable runtime, and agents that a test scripts in place of a model.

export { startTestRuntime, type TestRuntime, type TestRuntimeOptions } from "./runtime.js"
export type { AgentScript, ScriptedTool, ScriptedTurn, ScriptedUsage } from "./script.js"
