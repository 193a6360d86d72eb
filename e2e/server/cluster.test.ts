// A gateway and a host with NATS between them, as clients meet them.

import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { DIST, finished, picker, say, shows } from "../app/browser.ts"
import { dial } from "../cli/editor.ts"
import { type Sample, samplesOf } from "../docs/fences.ts"
import { Project } from "../docs/project.ts"
import { GREETING, until } from "../harness/index.ts"
import { describeHost, HOME, SECRET, SERVER } from "./host.ts"

describeHost("a gateway on NATS", (host) => {
  async function startNats() {
    const flags = ["-js", "--addr", "127.0.0.1", "--port", "-1", "--store_dir", join(host.dir, "nats")]
    const { pid } = host.launch("nats-server", [...flags, "--ports_file_dir", host.dir, "--log", "/dev/null"])
    const file = join(host.dir, `nats-server_${pid}.ports`)
    await until(() => existsSync(file) && readFileSync(file, "utf8").endsWith("}"))
    return JSON.parse(readFileSync(file, "utf8")).nats[0] as string
  }

  test("the program of the docs runs unchanged, and an ACP client and WorkBuddy each run a turn", async () => {
    const nats = ["--nats", await startNats()]
    await host.spawn(SERVER, [...nats, "--role", "host", "--dir", host.serverDirectory("host"), ...host.flags])
    host.env.ALWITH_SERVER_SECRET = SECRET
    const gateway = ["--role", "gateway", "--dir", join(host.dir, "gateway"), "--listen", "ws://127.0.0.1:0"]
    const { url } = JSON.parse((await host.spawn(SERVER, [...nats, ...gateway, "--ui", DIST])).line)

    const project = new Project()
    onTestFinished(() => project.remove())
    const isTheProgram = ({ code }: Sample) => code.includes("new WebSocketRuntimeClient(url, token)")
    const sample = samplesOf("docs/typescript.md").find(isTheProgram) as Sample
    expect(await project.compile([sample])).toEqual([])
    const given = { url, token: host.run(SERVER, "token", "program"), cwd: HOME }
    expect(await project.runWith(sample, given, { cwd: host.dir })).toEqual({ failure: null, stdout: "end_turn\n" })

    const protocols = ["acp.v1", `bearer.${given.token}`]
    const { editor } = await dial(`${url}/acp?engine=demo`, { protocols }, HOME)
    const turn = editor.prompt(await editor.newSession(), "Hello")
    ;(await editor.question()).choose("allow_once")
    expect(await turn).toBe("end_turn")

    const page = await host.blank()
    await page.goto(`${url.replace("ws", "http")}/#token=${host.run(SERVER, "token", "person")}`)
    await picker(page, "Engine").selectOption("claude")
    await say(page, "Hello")
    await shows(page, GREETING)
    await finished(page)
  })
})
