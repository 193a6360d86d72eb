// Each expected error shows that a type arrived, and did not decay to `any`.

import { Conversation } from "@alwith/api"
import { Agents } from "@alwith/api/agent"
import { type RuntimeClient, WebSocketRuntimeClient } from "@alwith/api/runtime"
import { createSession, type turns } from "@alwith/api/session"
import { TauriRuntimeClient } from "@alwith/api/tauri"

const port = new WebSocketRuntimeClient("ws://127.0.0.1:1", "token")
export const ports: RuntimeClient[] = [port, new TauriRuntimeClient()]
export const conversation: Promise<Conversation> = Conversation.start(port, { engine: "demo", cwd: "." })

// @ts-expect-error: ACP's text block has `text`
port.prompt("agent", "session", [{ type: "text" }])
// @ts-expect-error: the handshake needs `info`
new Agents(port, {})
// @ts-expect-error: a session is no list of turns
export const list: ReturnType<typeof turns> = createSession("session", ".")
