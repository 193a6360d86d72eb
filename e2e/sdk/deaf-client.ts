// A client that loses events on demand, as one does that has fallen too far behind.

import { type RuntimeFrame, WebSocketRuntimeClient } from "@alwith/api"

export class DeafClient extends WebSocketRuntimeClient {
  isDeaf = false

  hearAgain(): void {
    this.isDeaf = false
    this.receiveFrame({ type: "lagged", dropped: 1 })
  }

  protected override receiveFrame(frame: RuntimeFrame): void {
    if (!this.isDeaf || !("type" in frame)) super.receiveFrame(frame)
  }
}
