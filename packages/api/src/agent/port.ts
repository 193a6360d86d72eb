// The part of a runtime client that `Agents` and `Agent` need.

import type { RuntimeClient } from "../runtime/client.js"
import type { RuntimeEventFields, RuntimeLaunch, Unsubscribe } from "../runtime/types.js"

/** Every `RuntimeClient` is one, and a test can write one by hand. */
export interface AgentPort<Launch = RuntimeLaunch>
  extends Pick<
    RuntimeClient<Launch>,
    | "start"
    | "stop"
    | "attachSession"
    | "initialize"
    | "acpRequest"
    | "acpNotify"
    | "acpRespond"
    | "onAcpNotification"
    | "onAcpAgentRequest"
    | "onExit"
  > {
  /** If present, `Agent.prompt` uses it, and so waits in the queue behind a running turn. */
  prompt?: RuntimeClient<Launch>["prompt"]
  /** If present, an `Agent` is gone once its connection is gone for good, since no `exit` can come any more. */
  onClose?(handler: (reason: string) => void): Unsubscribe
  /** If present, a request that somebody else settled is not handed out afterwards. */
  onRequestSettled?(handler: (event: RuntimeEventFields<"requestSettled">) => void): Promise<Unsubscribe>
}
