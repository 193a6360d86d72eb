// `@alwith/api/ai-sdk`: a conversation behind the AI SDK's `useChat`. It takes only types from the package `ai`.

export { approvalsAnswered } from "./approvals.js"
export { ConversationTransport, type ConversationTransportOptions } from "./transport.js"
