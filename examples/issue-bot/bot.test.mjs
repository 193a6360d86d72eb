// Run with `node --test`. These need no model: each test scripts the agent.

import assert from "node:assert/strict"
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { test } from "node:test"
import { fileURLToPath } from "node:url"
import { startTestRuntime } from "@alwith/api/testing"

const BOT = fileURLToPath(new URL("bot.mjs", import.meta.url))

/** A runtime whose engine `claude` plays `script`, for the length of the test. Its folder is a repository. */
async function startRuntime(t, script) {
  const runtime = await startTestRuntime({ agents: { claude: script } })
  t.after(runtime.close)
  const git = (...args) => execFileSync("git", ["-C", runtime.cwd, ...args], { env: { PATH: process.env.PATH } })
  git("init", "--quiet")
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--message=Begin")
  return runtime
}

/** The bot in a process of its own, on a free port. */
async function startBot(runtime, settings = {}) {
  const env = { ...runtime.env, BOT_PORT: "0", ...settings }
  const child = spawn(process.execPath, [BOT], { cwd: runtime.cwd, env, stdio: ["ignore", "pipe", "inherit"] })
  const exited = once(child, "exit")
  const kill = () => {
    child.kill("SIGKILL")
    return exited
  }
  runtime.port.onClose(kill)
  const [printed] = await Promise.race([once(child.stdout, "data"), exited])
  assert.match(String(printed), /^port \d+/)
  const port = String(printed).match(/\d+/)[0]
  const call = async (path, options) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, options)
    return { status: response.status, ...(await response.json()) }
  }
  const post = (path, prompt) => call(path, { method: "POST", body: JSON.stringify({ prompt }) })
  return { call, post, get: call, kill }
}

/** A promise that the test or the script resolves with `open()`. */
function gate() {
  let open
  const opened = new Promise((resolve) => {
    open = resolve
  })
  return { open, opened }
}

test("a task gets its answer and its cost", async (t) => {
  const runtime = await startRuntime(t, (turn) => {
    turn.spend({ cost: 0.25 })
    turn.say(`Done: ${turn.prompt}`)
  })
  const bot = await startBot(runtime)
  assert.equal((await bot.post("/tasks/42/first", "Fix the test")).status, 202)
  assert.deepEqual(await bot.get("/tasks/42/first?wait"), {
    status: 200,
    state: "completed",
    text: "Done: Fix the test",
    cost: { amount: 0.25, currency: "USD" },
    changes: [],
  })
})

test("each task has a worktree of its own, and each message gets its changes", async (t) => {
  const runtime = await startRuntime(t, ({ prompt, write }) => write(`${prompt}.txt`, `${prompt}\n`))
  const bot = await startBot(runtime)
  const [one, other] = await Promise.all([bot.post("/tasks/1/a", "one"), bot.post("/tasks/2/a", "other")])
  assert.equal((await bot.post("/tasks/1/b", "two")).branch, one.branch)
  assert.notEqual(other.branch, one.branch)

  const [{ patch, ...change }, ...more] = (await bot.get("/tasks/1/b?wait")).changes
  assert.deepEqual([change, ...more], [{ path: "two.txt", status: "added", added: 1, removed: 0 }])
  assert.match(patch, /^\+two$/m)
  assert.equal((await bot.get("/tasks/2/a?wait")).note, undefined)
  assert.deepEqual(readdirSync(one.folder).sort(), [".git", "one.txt", "two.txt"])
  assert.deepEqual(readdirSync(other.folder).sort(), [".git", "other.txt"])
  assert.equal(existsSync(join(runtime.cwd, "one.txt")), false)
})

test("in a folder that is no repository, a task is refused with the cause", async (t) => {
  const runtime = await startTestRuntime({ agents: { claude: () => "Done" } })
  t.after(runtime.close)
  const { status, error } = await (await startBot(runtime)).post("/tasks/1/a", "Fix it")
  assert.equal(status, 500)
  assert.match(error, /repository/)
})

test("a follow-up goes to the agent that knows the task, and has its own cost", async (t) => {
  const runtime = await startRuntime(t, ({ history, prompt, spend }) => {
    spend({ cost: 0.5 })
    return [...history, prompt].join(", ")
  })
  const bot = await startBot(runtime)
  await bot.post("/tasks/1/a", "one")
  await bot.post("/tasks/2/a", "other")
  await bot.post("/tasks/1/b", "two")
  const { text, cost } = await bot.get("/tasks/1/b?wait")
  assert.deepEqual([text, cost.amount], ["one, two", 0.5])
  assert.equal((await bot.get("/tasks/2/a?wait")).text, "other")
})

test("the rules allow the tests and the project's files, and deny the rest", async (t) => {
  const runtime = await startRuntime(t, async ({ ask }) => {
    assert.equal(await ask({ command: "npm test" }), true)
    assert.equal(await ask({ kind: "read", paths: ["src/sum.js"] }), true)
    assert.equal(await ask({ kind: "edit", paths: ["src/sum.js"] }), true)
    assert.equal(await ask({ kind: "edit", paths: ["../elsewhere.js"] }), false)
    assert.equal(await ask({ command: "npm test; git push" }), false)
    assert.equal(await ask({ kind: "fetch", title: "Read a page" }), false)
  })
  const bot = await startBot(runtime)
  await bot.post("/tasks/1/a", "Fix it")
  assert.equal((await bot.get("/tasks/1/a?wait")).state, "completed")
})

test("a message that takes too long is ended, and the next one runs", async (t) => {
  const runtime = await startRuntime(t, (turn) => (turn.prompt === "slow" ? turn.untilCancelled() : "quick"))
  const hasty = await startBot(runtime, { BOT_TIMEOUT_MS: "300" })
  await hasty.post("/tasks/1/a", "slow")
  assert.equal((await hasty.get("/tasks/1/a?wait")).state, "timed_out")
  const patient = await startBot(runtime)
  await patient.post("/tasks/1/b", "next")
  assert.equal((await patient.get("/tasks/1/b?wait")).text, "quick")
})

test("the work goes on through kill -9 of the bot, and a retry runs nothing twice", async (t) => {
  const [begun, killed, done] = [gate(), gate(), gate()]
  let runs = 0
  const runtime = await startRuntime(t, async (turn) => {
    runs++
    begun.open()
    await killed.opened
    turn.say((await turn.ask({ command: "npm test" })) ? "The tests pass" : "Not allowed")
    done.open()
  })
  const first = await startBot(runtime)
  await Promise.all([first.post("/tasks/1/a", "Fix it"), first.post("/tasks/1/a", "Fix it")])
  await begun.opened
  assert.equal((await first.get("/tasks/1/a")).state, "running")
  await first.kill()
  killed.open()
  await done.opened

  const second = await startBot(runtime)
  assert.equal((await second.post("/tasks/1/a", "Fix it")).status, 202)
  assert.equal((await second.get("/tasks/1/a?wait")).text, "The tests pass")
  assert.equal((await second.post("/tasks/1/a", "Something else")).status, 409)
  assert.equal(runs, 1)
})

test("a request that waits lasts through a restart of the runtime", async (t) => {
  const restarted = gate()
  const runtime = await startRuntime(t, () => restarted.opened.then(() => "Still here"))
  const bot = await startBot(runtime)
  await bot.post("/tasks/1/a", "Fix it")
  const answer = bot.get("/tasks/1/a?wait")
  await runtime.restart()
  restarted.open()
  assert.equal((await answer).text, "Still here")
})

test("a failure of the model or a crash of the agent is reported with its cause", async (t) => {
  const runtime = await startRuntime(t, ({ prompt, fail, crash }) => {
    if (prompt === "fail") fail("overloaded")
    crash("out of memory")
  })
  const bot = await startBot(runtime)
  for (const [prompt, cause] of Object.entries({ fail: /overloaded/, crash: /out of memory/ })) {
    await bot.post(`/tasks/1/${prompt}`, prompt)
    const { state, error } = await bot.get(`/tasks/1/${prompt}?wait`)
    assert.equal(state, "failed")
    assert.match(error, cause)
  }
})

test("bad requests are refused with the cause, and neither they nor a GET make a task", async (t) => {
  const runtime = await startRuntime(t, () => "Done")
  const bot = await startBot(runtime)
  const method = "POST"
  const good = JSON.stringify({ prompt: "Fix it" })
  const refusals = [
    [400, /prompt/, "/tasks/1/a", { method, body: "{" }],
    [400, /prompt/, "/tasks/1/a", { method, body: "null" }],
    [400, /prompt/, "/tasks/1/a", { method, body: '{"prompt": 7}' }],
    [400, /prompt/, "/tasks/1/a", { method, body: '{"prompt": " "}' }],
    [403, /web pages/, "/tasks/1/a", { method, body: good, headers: { origin: "http://localhost" } }],
    [404, /TASK\/MESSAGE/, "/tasks/1", { method, body: good }],
    [404, /100 letters/, `/tasks/1/${"a".repeat(101)}`, { method, body: good }],
    [404, /no such message/, "/tasks/1/a?wait"],
    [405, /POST or GET/, "/tasks/1/a", { method: "DELETE" }],
    [411, /Content-Length/, "/tasks/1/a", { method, body: new Blob([good]).stream(), duplex: "half" }],
    [413, /1,000,000/, "/tasks/1/a", { method, body: JSON.stringify({ prompt: "a".repeat(1_000_000) }) }],
  ]
  for (const [status, cause, path, options] of refusals) {
    const answer = await bot.call(path, options)
    assert.equal(answer.status, status, answer.error)
    assert.match(answer.error, cause)
  }
  assert.deepEqual((await runtime.port.conversations()).items, [])
  await bot.post("/tasks/1/a", "Fix it")
  assert.equal((await bot.get("/tasks/1/b")).status, 404)
})
