// The functions for applications that speak ACP themselves.

import { expect, test } from "vitest"
import {
  applyUpdate,
  assertPromptSupported,
  configOptionRequest,
  createSession,
  markDisconnected,
} from "../../src/session/index.js"

test("a disconnected session is detached and idle, and its open tool is interrupted", () => {
  let session = { ...createSession("s", "."), attached: true, restoring: true }
  session = applyUpdate(session, { sessionUpdate: "state_update", state: "running" })
  session = applyUpdate(session, { sessionUpdate: "tool_call", toolCallId: "t", title: "ls", status: "in_progress" })
  const after = markDisconnected(session)
  expect(after).toMatchObject({ attached: false, restoring: false, state: "idle", items: [{ status: "interrupted" }] })
  expect(session).toMatchObject({ attached: true, state: "running", items: [{ status: "in_progress" }] })
  expect(markDisconnected(after)).toBe(after)
})

test.each([
  { protocolVersion: 1, agentCapabilities: { promptCapabilities: { image: true, audio: false } } },
  { protocolVersion: 2, capabilities: { session: { prompt: { image: {}, audio: null } } } },
])("a prompt may hold only what a v$protocolVersion agent has offered to take", (initialized) => {
  const link = { type: "resource_link", name: "a", uri: "file:///a" } as const
  const media = { data: "", mimeType: "x/y" }
  assertPromptSupported(initialized, [{ type: "text", text: "" }, link, { type: "image", ...media }])
  expect(() => assertPromptSupported(initialized, [link, { type: "audio", ...media }])).toThrow(/audio.*block 2/)
  const resource = { type: "resource", resource: { uri: "file:///a", text: "" } } as const
  expect(() => assertPromptSupported(initialized, [resource])).toThrow("embedded resources")
})

test("an option's request has the option's type, and a wrong one names its cause", () => {
  const options = [
    { configId: "model", type: "select" },
    { id: "fast", type: "boolean" },
  ]
  const request = (configId: string, value: string | boolean) => configOptionRequest("s", options, configId, value)
  expect(request("model", "true")).toEqual({ sessionId: "s", configId: "model", type: "id", value: "true" })
  expect(request("fast", true)).toEqual({ sessionId: "s", configId: "fast", type: "boolean", value: true })
  expect(request("fast", "false").value).toBe(false)
  expect(() => request("mode", "ask")).toThrow("no option mode; it has model, fast")
  expect(() => request("fast", "yes")).toThrow("takes true or false, not yes")
  expect(() => request("model", true)).toThrow("takes the id of a value")
})
