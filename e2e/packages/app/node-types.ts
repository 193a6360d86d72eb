import type { RuntimeClient } from "@alwith/api"
import { ModuleRuntimeClient } from "@alwith/api/module"
import { ProcessRuntimeClient } from "@alwith/api/node"
import { startTestRuntime } from "@alwith/api/testing"

export const ports: RuntimeClient[] = [new ProcessRuntimeClient(), new ModuleRuntimeClient({ input: process.stdin })]

// @ts-expect-error: an engine has a `command`
new ProcessRuntimeClient({ engines: { mine: {} } })
// @ts-expect-error: the input is a stream
new ModuleRuntimeClient({ input: "stdin" })
// @ts-expect-error: an agent says text
startTestRuntime({ agents: { mine: (turn) => turn.say(7) } })
