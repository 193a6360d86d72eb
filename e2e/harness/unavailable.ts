// A server that takes every token and can serve none.

import { once } from "node:events"
import { WebSocketServer } from "ws"

/** Listens at `url`, and closes each socket at once with code 1013. `times` has when each came. */
export async function turnAway(url: string, reason: string) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: Number(new URL(url).port) })
  const times: number[] = []
  server.on("connection", (socket) => {
    times.push(performance.now())
    socket.close(1013, reason)
  })
  await once(server, "listening")
  return { times, close: () => new Promise((resolve) => server.close(resolve)) }
}
