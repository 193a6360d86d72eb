// The socket of Node. Node 20 has none built in, and that of later versions does not say why it was refused.

import { WebSocket } from "ws"
import type { OpenSocket } from "./socket.js"

export const openSocket: OpenSocket = (url, protocols, events) => {
  // The runtime bounds its frames, and a second bound here could only break a connection for good.
  const socket = new WebSocket(url, protocols, { maxPayload: 0, perMessageDeflate: false })
  let failure = ""
  socket.on("open", events.open)
  socket.on("message", (data) => events.message(data.toString()))
  socket.on("error", (error) => {
    failure = error.message
  })
  socket.on("close", (code, reason) => events.close(failure || reason.toString(), code))
  return { send: (text) => socket.send(text), close: () => socket.close(), drop: () => socket.terminate() }
}
