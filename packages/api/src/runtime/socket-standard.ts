// The socket of browsers, Bun and Deno.

import type { OpenSocket } from "./socket.js"

export const openSocket: OpenSocket = (url, protocols, events) => {
  const socket = new WebSocket(url, protocols)
  socket.onopen = events.open
  socket.onmessage = ({ data }) => events.message(data)
  socket.onclose = ({ reason, code }) => events.close(reason, code)
  return {
    send: (text) => socket.send(text),
    unsent: () => socket.bufferedAmount,
    received: () => 0,
    close: () => socket.close(),
    drop: () => socket.close(),
  }
}
