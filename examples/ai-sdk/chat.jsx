import { useChat } from "@ai-sdk/react"
import { Conversation, WebSocketRuntimeClient } from "@alwith/api"
import { approvalsAnswered, ConversationTransport } from "@alwith/api/ai-sdk"
import { StrictMode } from "react"
import { createRoot } from "react-dom/client"

const { token, engine, cwd } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)))
const port = new WebSocketRuntimeClient(location.origin.replace("http", "ws"), token)
const conversation = await Conversation.open(port, { key: `chat ${engine} ${cwd}`, launch: { engine, cwd } })
const transport = new ConversationTransport(conversation)
const options = { transport, messages: transport.messages(), resume: true, sendAutomaticallyWhen: approvalsAnswered }

function Part({ part, respond }) {
  if (part.type === "text") return <p>{part.text}</p>
  if (part.type === "reasoning") return <i>{part.text}</i>
  if (part.type !== "dynamic-tool") return null
  if (part.state !== "approval-requested") return <pre>{`${part.title}: ${part.state}`}</pre>
  return (
    <fieldset>
      <legend>{part.title}</legend>
      <input type="button" value="Allow" onClick={() => respond({ id: part.approval.id, approved: true })} />
      <input type="button" value="Deny" onClick={() => respond({ id: part.approval.id, approved: false })} />
    </fieldset>
  )
}

function Chat() {
  const { messages, sendMessage, addToolApprovalResponse, stop, status, error } = useChat(options)
  const draw = (part, key) => <Part key={key} part={part} respond={addToolApprovalResponse} />
  return (
    <form action={(form) => void sendMessage({ text: form.get("text") })}>
      {messages.map(({ id, role, parts }) => (
        <article key={id} aria-label={role}>
          {parts.map(draw)}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <input name="text" aria-label="Message" required />
      {(status === "submitted" || status === "streaming") && <input type="button" value="Stop" onClick={stop} />}
    </form>
  )
}

createRoot(document.querySelector("main")).render(
  <StrictMode>
    <Chat />
  </StrictMode>,
)
