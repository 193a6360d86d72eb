// ModuleRuntimeClient, in a module of a real runtime.

import { once } from "node:events"
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { PassThrough } from "node:stream"
import { reasonOf, type WebSocketRuntimeClient } from "@alwith/api"
import { ModuleRuntimeClient } from "@alwith/api/module"
import { afterEach, beforeEach, describe, expect, test } from "vitest"
import { isAlive, Rig, ROOT, text, until } from "../harness/index.ts"

const INSTALLED = join(ROOT, "e2e/modules/installed")
const NAME = "@test/probe"

describe("in a runtime", () => {
  let rig: Rig
  let port: WebSocketRuntimeClient
  let events: unknown[]
  const probe = <Result>(method: string, params?: unknown) => port.request<Result>(`modules/${NAME}/${method}`, params)

  beforeEach(async () => {
    rig = await Rig.start({ flags: ["--modules-dir", INSTALLED] })
    port = rig.connect()
    events = []
    await port.onModuleEvent(NAME, (event) => events.push(event))
  })
  afterEach(() => rig.dispose())

  test("is listed, and answers calls", async () => {
    const listed = { name: NAME, version: "2.0.0", persistent: false, capabilities: ["probing"], alive: true }
    expect(await port.modules()).toEqual([listed])
    expect(await probe("about/me")).toMatchObject({ name: NAME, cwd: join(INSTALLED, NAME) })
    expect(await probe("nothing")).toBeNull()
    const values = [null, 0, false, "a\u2028b\n", { type: "t", method: "m", id: 1 }, "你好".repeat(200_000)]
    expect(await Promise.all(values.map((value) => probe("echo", value)))).toEqual(values)
  })

  test("what a handler throws becomes the error, and the module lives on", async () => {
    const fields = { code: 42, data: { why: "because" } }
    await expect(probe("throw", fields)).rejects.toMatchObject({ ...fields, message: "it broke" })
    await expect(probe("throw", { code: "ENOENT" })).rejects.toMatchObject({ code: -32603, message: "it broke" })
    await expect(probe("badResult")).rejects.toMatchObject({ code: -32603, message: expect.stringContaining("BigInt") })
    await expect(probe("badError")).rejects.toMatchObject({ code: 7, message: "it broke", data: null })
    expect(await probe("echo", 1)).toBe(1)
  })

  test("emits events to those who listen for its name", async () => {
    const others: unknown[] = []
    await port.onModuleEvent("other", (event) => others.push(event))
    const event = { type: "exit", id: 1, result: "not an answer" }
    await probe("emit", event)
    expect({ events, others }).toEqual({ events: [event], others: [] })
  })

  test("refuses to emit what the runtime would not take for an event", async () => {
    await expect(probe("emit", { name: "x" })).rejects.toThrow('needs a "type"')
    await expect(probe("emit", { type: "called", method: "ping" })).rejects.toThrow('cannot have a "method"')
  })

  test("is a client, which owns the agents that it starts", async () => {
    const call = <Result>(method: string, params: object) =>
      probe<Result>("call", { method, params: { agentId: "a", ...params } })
    await call("start", { launch: { engine: "v2" } })
    const { sessionId } = await call<{ sessionId: string }>("sessionNew", { cwd: rig.folder() })
    expect(await call("prompt", { sessionId, prompt: text("say hi") })).toMatchObject({ stopReason: "end_turn" })
    expect(await port.runStates()).toMatchObject([{ sessionId, owner: `module:${NAME}` }])
    expect(await port.stop("a").catch(reasonOf)).toBe("not_owner")

    expect(await probe("exit").catch(reasonOf)).toBe("outcome_unknown")
    expect(await probe("echo").catch(reasonOf)).toBe("unsupported")
    expect(await port.modules()).toMatchObject([{ alive: false }])
    expect(await port.runStates()).toMatchObject([{ sessionId, owner: "" }])
    await port.stop("a")
  })

  test("when the runtime dies, its signal aborts, its requests fail and its process ends", async () => {
    const file = join(rig.folder(), "aborted")
    probe("hang", file).catch(() => {})
    await until(() => events.length)
    const { pid } = await probe<{ pid: number }>("about/me")
    expect(existsSync(file)).toBe(false)
    await rig.kill()
    await until(() => !isAlive(pid))
    expect(readFileSync(file, "utf8")).toBe("-32001")
  })
})

describe("on streams of its own", () => {
  const streams = () => ({ input: new PassThrough(), output: new PassThrough().setEncoding("utf8") })

  test("without a handler, knows no method", async () => {
    const { input, output } = streams()
    new ModuleRuntimeClient({ input, output })
    input.write('not JSON\nnull\n{"id":5,"method":"greet","params":null}\n')
    const [line] = await once(output, "data")
    expect(JSON.parse(line)).toMatchObject({ id: 5, result: null, error: { code: -32601 } })
  })

  test("a call does not settle a request of the same id", async () => {
    const { input, output } = streams()
    const version = new ModuleRuntimeClient({ input, output, handle: () => "handled" }).version()
    const { id } = JSON.parse(output.read().trim().split("\n").at(-1))
    input.write(`${JSON.stringify({ id, method: "greet" })}\n`)
    input.write(`${JSON.stringify({ id, result: { version: "9" }, error: null })}\n`)
    expect(await version).toBe("9")
    expect(JSON.parse(await until(() => output.read()))).toEqual({ id, result: "handled", error: null })
  })
})
