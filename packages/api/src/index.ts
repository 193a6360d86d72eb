// `@alwith/api`: everything that runs in a browser as well as in Node.

export * from "./agent/index.js"
export { commandOf } from "./conversation/command.js"
export { Conversation } from "./conversation/conversation.js"
export { failureOf, type TurnFailure } from "./conversation/failure.js"
export { ConversationList, type ConversationListOptions, type ConversationListSnapshot } from "./conversation/list.js"
export { type ResendOptions, resend } from "./conversation/resend.js"
export { ruleToAllow } from "./conversation/rules.js"
export type * from "./conversation/types.js"
export * from "./runtime/index.js"
export * from "./session/index.js"
