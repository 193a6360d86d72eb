/// <reference lib="esnext.disposable" preserve="true" />

// The ACP types that the SDK's signatures use. They follow v2, and take v1's shape too where the two differ.
// What the SDK takes may also be typed by v2's stable entry, whose open unions have a brand of their own. What it gives
// has the types of the unstable entry.
// The reference above is for ACP's declarations, which use `Symbol.dispose`.

import type * as stable from "@agentclientprotocol/sdk/experimental/v2"
import type * as v2 from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type * as v1 from "@agentclientprotocol/sdk/unstable"

export type {
  CreateElicitationRequest,
  Implementation,
  RequestPermissionRequest,
} from "@agentclientprotocol/sdk/experimental/v2/unstable"

/** A part of a prompt. */
export type ContentBlock = v2.ContentBlock | v1.ContentBlock

/** A part of a prompt, as the SDK takes it. */
export type GivenBlock = ContentBlock | stable.ContentBlock

/** Where a resumed session's replay begins. */
export type ReplayFrom = v2.ReplayFrom | stable.ReplayFrom

/** The user's choice in a permission request. */
export type RequestPermissionOutcome = v2.RequestPermissionOutcome | stable.RequestPermissionOutcome

/** The answer to a permission request. */
export type RequestPermissionResponse = Omit<v2.RequestPermissionResponse, "outcome"> & {
  outcome: RequestPermissionOutcome
}

/** The answer to a questionnaire. */
export type CreateElicitationResponse =
  v2.CreateElicitationResponse | v1.CreateElicitationResponse | stable.CreateElicitationResponse

/** What the application offers. The runtime passes it on under the field names of both versions. */
export type ClientCapabilities = v2.ClientCapabilities | v1.ClientCapabilities

/** An MCP server for the agent to connect to. */
export type McpServer = v2.McpServer | v1.McpServer | stable.McpServer

/** A way to log in. Its id is `methodId` in v2 and `id` in v1. */
export type AuthMethod = v2.AuthMethod | v1.AuthMethod

/** An agent's handshake result; `protocolVersion` says which version's fields it has. */
export type InitializeResponse = Omit<
  Partial<v1.InitializeResponse> & Partial<v2.InitializeResponse>,
  "authMethods"
> & {
  protocolVersion: number
  authMethods?: AuthMethod[]
}

/** A handshake result, as the SDK takes it. */
export type GivenHandshake = InitializeResponse | stable.InitializeResponse

/** An option of a session, such as its model or mode. */
export type SessionConfigOption = v2.SessionConfigOption

/** An option of a session, as the SDK takes it. */
export type GivenOption = SessionConfigOption | stable.SessionConfigOption

/** A command that an agent offers, as the SDK takes it. */
export type GivenCommand = v2.AvailableCommand | v1.AvailableCommand | stable.AvailableCommand

/** A diff, as the SDK takes it. */
export type GivenDiff = (v2.Diff | v1.Diff | stable.Diff) & { type: "diff" }

/** The tokens that a turn used. */
export type Usage = v2.Usage
