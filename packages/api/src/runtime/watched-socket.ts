// Tells a slow connection from a dead one: any progress, in either direction, is a sign of life.

import type { Socket } from "./socket.js"

/** How many beats make up the silence limit. */
export const BEATS_PER_LIMIT = 4

/** A socket whose silence is counted in beats, not by the clock, so that sleep or a blocked thread blames no peer. */
export class WatchedSocket {
  readonly #socket: Socket
  #silentBeats = 0
  #received = 0
  /** The bytes that waited to be sent at the last beat. */
  #backlog = 0
  /** The bytes that have joined them since. */
  #added = 0

  constructor(socket: Socket) {
    this.#socket = socket
  }

  /** Sends a message, and notes how much of it has to wait. */
  send(text: string): void {
    const before = this.#socket.unsent()
    this.#socket.send(text)
    this.#added += this.#socket.unsent() - before
  }

  close(): void {
    this.#socket.close()
  }

  drop(): void {
    this.#socket.drop()
  }

  /** A whole message has arrived. */
  heard(): void {
    this.#silentBeats = 0
  }

  /** Takes a beat, and gives the number of beats since the last sign of life. */
  beat(): number {
    const received = this.#socket.received()
    const unsent = this.#socket.unsent()
    // The system takes a small write even when the peer is gone, so only bytes that had to wait prove anything.
    const drained = this.#backlog > 0 && unsent < this.#backlog + this.#added
    if (drained || received > this.#received) this.#silentBeats = 0
    this.#received = received
    this.#backlog = unsent
    this.#added = 0
    return ++this.#silentBeats
  }
}
