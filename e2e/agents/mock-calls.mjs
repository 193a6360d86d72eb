// The tool calls that the mock model makes, one after the other, for the keywords that use an agent's richer tools.
// Each table is by the name of a tool that only its agent has. A call goes to that tool unless it names another.

const FILES = ["a.txt", "b.txt"]
const TASK = { description: "Look at a file", prompt: "[read]" }

const QUESTION = {
  header: "Colour",
  question: "Which colour?",
  options: [
    { label: "Red", description: "Warm" },
    { label: "Blue", description: "Cold" },
  ],
}

function plan(n) {
  const steps = [`Begin ${n}`, `Finish ${n}`]
  const twice = (field, entry) =>
    ["pending", "completed"].map((status) => ({ args: { [field]: steps.map((step) => entry(step, status)) } }))
  return {
    todowrite: twice("todos", (content, status) => ({ content, status, priority: "high" })), // opencode
    TodoWrite: twice("todos", (content, status) => ({ content, status, activeForm: content })), // claude
    write_todos: twice("todos", (description, status) => ({ description, status })), // gemini
    update_plan: twice("plan", (step, status) => ({ step, status })), // codex
  }
}

const subagent = () => ({
  task: [{ args: { ...TASK, subagent_type: "general" } }], // opencode
  Agent: [{ args: { ...TASK, subagent_type: "general-purpose", run_in_background: false } }], // claude
  invoke_agent: [{ args: { agent_name: "generalist", prompt: TASK.prompt } }], // gemini
})

const ask = () => ({
  AskUserQuestion: [{ args: { questions: [{ ...QUESTION, multiSelect: false }] } }], // claude
  request_user_input: [{ args: { questions: [{ ...QUESTION, id: "colour" }] } }], // codex
})

const read = () => ({
  read: [{ args: { filePath: FILES[0] } }], // opencode
  Read: [{ args: { file_path: FILES[0] } }], // claude
  read_file: [{ args: { file_path: FILES[0] } }], // gemini
  exec_command: [{ args: { cmd: `cat ${FILES[0]}` } }], // codex
})

function change() {
  const replacement = { old_string: "old", new_string: "new" }
  const hunks = FILES.map((file) => `*** Update File: ${file}\n@@\n-old\n+new\n`)
  return {
    edit: FILES.map((filePath) => ({ args: { filePath, oldString: "old", newString: "new" } })), // opencode
    // Claude edits only what it has read.
    Edit: FILES.flatMap((file_path) => [
      { name: "Read", args: { file_path } },
      { args: { file_path, ...replacement } },
    ]),
    replace: FILES.map((file_path) => ({ args: { file_path, instruction: "Renew it", ...replacement } })), // gemini
    apply_patch: [{ input: `*** Begin Patch\n${hunks.join("")}*** End Patch\n` }], // codex
  }
}

const TABLES = { plan, subagent, ask, read, change }

/** The calls for `keyword`, each `{ name, args | input }`; undefined if none of `tools` is known to do that. */
export function callsFor(keyword, n, tools) {
  const [name, calls] = Object.entries(TABLES[keyword](n)).find(([name]) => tools.includes(name)) ?? []
  return calls?.map((call) => ({ name, ...call }))
}
