// The Rust SDK's example of a conversation, with each real agent.

import { join } from "node:path"
import { describe, expect, onTestFinished, test } from "vitest"
import { execute } from "../cli/shell.ts"
import { expectAllFormsAlike, GREETING, REAL_AGENTS, Rig, ROOT } from "../harness/index.ts"

const EXAMPLE = join(ROOT, "target/debug/examples/conversation")

describe.each(REAL_AGENTS)("%s", (engine) => {
  test("runs the turn once, and gives a later process the same result", async () => {
    const rig = await Rig.start({ real: true })
    onTestFinished(() => expectAllFormsAlike(rig).finally(() => rig.dispose()))
    const cwd = rig.folder()
    const run = () => execute(rig, cwd, EXAMPLE, [engine, cwd])

    const first = await run()
    expect(first).toMatchObject({ code: 0, stderr: "" })
    expect(JSON.parse(first.stdout)).toMatchObject({ turnId: "message-1", stopReason: "end_turn", text: GREETING })
    expect(await run()).toEqual(first)
  })
})
