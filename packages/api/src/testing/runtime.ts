/// <reference lib="esnext.disposable" preserve="true" />

// A runtime for one test or one file of tests, which shares nothing with the user's own.

import { randomUUID } from "node:crypto"
import { join } from "node:path"
import { installedBinary } from "../node/binary.js"
import type { Engine } from "../node/process-client.js"
import { WebSocketRuntimeClient, type WebSocketRuntimeClientOptions } from "../runtime/websocket-client.js"
import type { ScriptedAgent } from "./agent.js"
import type { AgentScript } from "./script.js"
import { Supervisor } from "./supervisor.js"

/** How to set up a test runtime. Every field is optional. */
export interface TestRuntimeOptions {
  /** A script for each engine's name. With neither this nor `engines`, there is `echo`, which answers with the prompt. */
  agents?: Record<string, AgentScript>
  /** Further engines, which are real programs. `demo` is always there. */
  engines?: Record<string, Engine>
  /** Further flags, such as limits. */
  args?: readonly string[]
  /** Variables to add to this process's own, of which no `ALWITH_*` one is passed on; `undefined` removes one. */
  env?: Record<string, string | undefined>
  /** By default the one in `@alwith/runtime`, or else `alwith-runtime` on PATH. */
  binary?: string
  /** Where the runtime's log goes: nowhere (the default), this process's stderr, or line by line to a function. */
  stderr?: "inherit" | "ignore" | ((line: string) => void)
}

/** A running daemon in a scratch directory. Its functions work without their `this`. */
export interface TestRuntime extends AsyncDisposable {
  /** A client that is connected. */
  readonly port: WebSocketRuntimeClient
  readonly url: string
  readonly token: string
  /** Its state directory, as `connect` takes it. */
  readonly journalRoot: string
  /** With these variables, `connect()` and the command line in another process find this runtime. */
  readonly env: Record<string, string>
  /** An empty directory for agents to work in. */
  readonly cwd: string
  /** Starts the first of `agents` in `cwd`; if there are none, the first of `engines`, or else `demo`. */
  readonly launch: { engine: string; cwd: string }
  /** The runtime's process id, unless it has been killed. */
  readonly pid: number | undefined
  /** Gives another client, which is closed with the runtime. */
  connect(options?: WebSocketRuntimeClientOptions): WebSocketRuntimeClient
  /** Kills the runtime as a crash would. Its agents run on. */
  kill(): Promise<void>
  /** Kills the runtime if it is running, starts it again at the same address, and waits for `port` to be back. */
  restart(): Promise<void>
  /** Ends the runtime and its agents, and removes its files. It then rejects with whatever a script has thrown. */
  close(): Promise<void>
}

const echo: AgentScript = ({ prompt }) => prompt

/** Starts a runtime on a free port of loopback. It is cleared away by `close`, or else when this process ends. */
export async function startTestRuntime(options: TestRuntimeOptions = {}): Promise<TestRuntime> {
  checkOptions(options)
  const { binary = installedBinary(), args = [], stderr = "ignore" } = options
  const scripts = options.agents ?? (options.engines ? {} : { echo })
  const token = randomUUID()
  const engines: Record<string, Engine> = { demo: { command: binary, args: ["demo-agent"] }, ...options.engines }
  const agents: ScriptedAgent[] = []
  const clients: WebSocketRuntimeClient[] = []
  const thrown: unknown[] = []
  const closeAgents = () => Promise.all(agents.map((agent) => agent.close()))
  const log = (line: string) => {
    if (typeof stderr === "function") stderr(line)
    else if (stderr === "inherit") process.stderr.write(`${line}\n`)
  }

  let supervisor: Supervisor | undefined
  const close = async () => {
    for (const client of clients) client.close()
    await supervisor?.close()
    await closeAgents()
    throwAll(thrown.splice(0))
  }

  try {
    for (const [name, script] of Object.entries(scripts)) {
      // ACP's SDK is loaded only now, since every user of `@alwith/api/node` imports this file.
      const agent = new (await import("./agent.js")).ScriptedAgent(name, script, thrown)
      agents.push(agent)
      engines[name] = await agent.listen()
    }
    const own = { ALWITH_RUNTIME_ENGINES: JSON.stringify(engines), ALWITH_RUNTIME_TOKEN: token }
    supervisor = new Supervisor([binary, ...args], { ...inheritedVariables(), ...options.env, ...own }, log)
    const url = await supervisor.start("ws://127.0.0.1:0")
    const engine = Object.keys({ ...scripts, ...options.engines })[0] ?? "demo"
    const runtime = handleOf({ supervisor, url, token, engine, clients, close })
    await runtime.port.ping()
    return runtime
  } catch (error) {
    await close()
    throw error
  }
}

interface Started {
  supervisor: Supervisor
  url: string
  token: string
  engine: string
  clients: WebSocketRuntimeClient[]
  close(): Promise<void>
}

function handleOf({ supervisor, url, token, engine, clients, close }: Started): TestRuntime {
  const journalRoot = join(supervisor.directory, "state")
  const cwd = join(supervisor.directory, "work")
  const connect = (options?: WebSocketRuntimeClientOptions) => {
    const client = new WebSocketRuntimeClient(url, token, options)
    clients.push(client)
    return client
  }
  const port = connect()
  let last: Promise<unknown> = Promise.resolve()
  const inOrder = (step: () => Promise<void>) => {
    const done = last.then(step)
    last = done.catch(() => {})
    return done
  }
  const restart = async () => {
    await supervisor.kill()
    await supervisor.start(url)
    // The test may have closed this client.
    await port.ping().catch(() => {})
  }
  return {
    port,
    url,
    token,
    journalRoot,
    env: { ALWITH_RUNTIME_JOURNAL: journalRoot },
    cwd,
    launch: { engine, cwd },
    get pid() {
      return supervisor.pid
    },
    connect,
    kill: () => inOrder(() => supervisor.kill()),
    restart: () => inOrder(restart),
    close,
    [Symbol.asyncDispose]: close,
  }
}

function checkOptions(options: TestRuntimeOptions): void {
  const known = ["agents", "engines", "args", "env", "binary", "stderr"]
  const unknown = Object.keys(options).find((name) => !known.includes(name))
  if (unknown) throw new TypeError(`startTestRuntime has no option "${unknown}"; it takes ${known.join(", ")}`)
  if (typeof options === "function" || typeof options.agents === "function") {
    throw new TypeError(
      "startTestRuntime takes each script under an engine's name, as in { agents: { claude: script } }",
    )
  }
  for (const [name, script] of Object.entries(options.agents ?? {})) {
    if (typeof script !== "function") throw new TypeError(`agents.${name} is no function; a program goes in "engines"`)
    if (options.engines?.[name]) throw new TypeError(`${name} is in both "agents" and "engines"`)
  }
}

/** The `ALWITH_*` variables are the user's own runtime's, and a debugger or loader in NODE_OPTIONS is the test's. */
function inheritedVariables(): Record<string, string | undefined> {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ALWITH_|NODE_OPTIONS$)/i.test(name)))
}

function throwAll(errors: unknown[]): void {
  if (errors.length === 0) return
  if (errors.length === 1) throw errors[0]
  throw new AggregateError(errors, `scripts threw ${errors.length} errors, the first of them: ${String(errors[0])}`)
}
