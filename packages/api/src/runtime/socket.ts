// The little that the client needs of a WebSocket. The import `#socket` picks the platform's implementation.

export interface Socket {
  send(text: string): void
  /** How many bytes wait to be sent. */
  unsent(): number
  /** How many bytes have arrived, those of an unfinished message too; always 0 where the platform does not tell. */
  received(): number
  /** Closes in order. */
  close(): void
  /** Closes without waiting for a peer that may be gone. */
  drop(): void
}

export interface SocketEvents {
  open(): void
  message(text: string): void
  /** `detail` is whatever the platform tells about the cause, often nothing. */
  close(detail: string, code: number): void
}

export type OpenSocket = (url: string, protocols: string[], events: SocketEvents) => Socket
