/// <reference lib="esnext.disposable" preserve="true" />

// The ACP types that the SDK's signatures use. They follow v2, and take v1's shape too where the two differ.
// The reference above is for ACP's declarations, which use `Symbol.dispose`.

import type * as v2 from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type * as v1 from "@agentclientprotocol/sdk/unstable"

export type {
  CreateElicitationRequest,
  CreateElicitationResponse,
  Implementation,
  ReplayFrom,
  RequestPermissionOutcome,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from "@agentclientprotocol/sdk/experimental/v2/unstable"

/** A part of a prompt. */
export type ContentBlock = v2.ContentBlock | v1.ContentBlock

/** What the application offers. The runtime passes it on under the field names of both versions. */
export type ClientCapabilities = v2.ClientCapabilities | v1.ClientCapabilities

/** An MCP server for the agent to connect to. */
export type McpServer = v2.McpServer | v1.McpServer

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

/** An option of a session, such as its model or mode. */
export type SessionConfigOption = v2.SessionConfigOption

/** The tokens that a turn used. */
export type Usage = v2.Usage
