// The socket of Node. Node 20 has none built in, and that of later versions does not say why it was refused.

import type { Socket as Stream } from "node:net"
import { WebSocket } from "ws"
import type { OpenSocket } from "./socket.js"

/** Node reports a write only when all of it has left, so a long message goes out in fragments to show its progress. */
const FRAGMENT_BYTES = 64 * 1024

export const openSocket: OpenSocket = (url, protocols, events) => {
  // The runtime bounds its frames, and a second bound here could only break a connection for good.
  const socket = new WebSocket(url, protocols, { maxPayload: 0, perMessageDeflate: false })
  const fragments: { data: Buffer; fin: boolean }[] = []
  let waitingBytes = 0
  let stream: Stream | undefined
  let failure = ""

  /** Hands fragments to the socket until it holds `limit` bytes. */
  function flush(limit: number): void {
    while (socket.readyState === WebSocket.OPEN && socket.bufferedAmount < limit) {
      const fragment = fragments.shift()
      if (!fragment) return
      waitingBytes -= fragment.data.length
      socket.send(fragment.data, { binary: false, fin: fragment.fin }, () => flush(FRAGMENT_BYTES))
    }
  }

  socket.on("upgrade", (response) => {
    stream = response.socket
  })
  socket.on("open", events.open)
  socket.on("message", (data) => events.message(data.toString()))
  socket.on("error", (error) => {
    failure = error.message
  })
  socket.on("close", (code, reason) => events.close(failure || reason.toString(), code))
  return {
    send(text) {
      const bytes = Buffer.from(text)
      for (let start = 0; start < bytes.length; start += FRAGMENT_BYTES) {
        const end = start + FRAGMENT_BYTES
        fragments.push({ data: bytes.subarray(start, end), fin: end >= bytes.length })
      }
      waitingBytes += bytes.length
      flush(FRAGMENT_BYTES)
    },
    unsent: () => waitingBytes + socket.bufferedAmount,
    received: () => stream?.bytesRead ?? 0,
    close() {
      flush(Number.POSITIVE_INFINITY)
      socket.close()
    },
    drop: () => socket.terminate(),
  }
}
