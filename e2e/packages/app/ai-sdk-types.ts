import type { Conversation } from "@alwith/api"
import { approvalsAnswered, ConversationTransport } from "@alwith/api/ai-sdk"
import type { ChatInit, UIMessage } from "ai"

declare const conversation: Conversation
type Message = UIMessage<{ error?: string }>

const transport = new ConversationTransport<Message>(conversation)
export const options: ChatInit<Message> = {
  transport,
  messages: transport.messages(),
  sendAutomaticallyWhen: approvalsAnswered,
}

// @ts-expect-error: a message has parts
approvalsAnswered({ messages: [{ id: "m", role: "user" }] })
