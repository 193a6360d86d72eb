// Scenes that ask: permissions in a row, long ones, and questionnaires.

import { randomUUID } from "node:crypto"

const OPTIONS = [
  { optionId: "once", name: "Allow once", kind: "allow_once" },
  { optionId: "always", name: "Always allow", kind: "allow_always" },
  { optionId: "no", name: "Reject", kind: "reject_once" },
]

async function permit(stage, toolCall) {
  const subject = { type: "tool_call", toolCall: { toolCallId: randomUUID(), ...toolCall } }
  const { outcome } = await stage.ask("session/request_permission", {
    title: toolCall.title,
    subject,
    options: OPTIONS,
  })
  return outcome.optionId
}

/** Asks for each command of a JSON list in turn, and tells the answers. */
async function commands(stage, list) {
  const answers = []
  for (const command of JSON.parse(list)) {
    answers.push(await permit(stage, { kind: "execute", title: [command].flat().join(" "), rawInput: { command } }))
  }
  stage.say(`Answers: ${answers.join(", ")}.`)
}

function longInput(stage) {
  const rows = Array.from({ length: 200 }, (_, index) => `row ${index}`)
  return permit(stage, { kind: "other", title: "Change the table", rawInput: { first: "drop everything", rows } })
}

/** Tells the answer as it came over the wire, since parsing it would round a long integer. */
async function fill(stage, message, requestedSchema) {
  let wire = ""
  const hear = (chunk) => {
    wire += chunk
  }
  process.stdin.prependListener("data", hear)
  await stage.ask("elicitation/create", { mode: "form", message, requestedSchema })
  process.stdin.off("data", hear)
  stage.say(`\`${wire.trim()}\``)
}

function awkward(stage) {
  const oneOf = [
    { const: "", title: "No suffix" },
    { const: "-rc", title: "Candidate" },
  ]
  return fill(stage, "Where shall it go?", {
    type: "object",
    title: "Deployment",
    description: "Nothing is deployed before you submit.",
    required: ["suffix", "account", "ticket"],
    properties: {
      suffix: { type: "string", title: "Suffix", oneOf },
      account: { type: "integer", title: "Account", minimum: 1, maximum: null },
      ticket: { type: "string", title: "Ticket", pattern: "^OPS\\-\\d+$", description: "Such as OPS-12" },
      at: { type: "string", title: "Start", format: "date-time", default: "2027-03-01T09:30:00+08:00" },
      notes: { type: "string", title: "Notes", default: "one\ntwo" },
      region: { type: "string", title: "Region", enum: ["east", "west"] },
      until: { type: "string", title: "Until", format: "date" },
    },
  })
}

async function twoForms(stage) {
  const requestedSchema = { type: "object", properties: { sure: { type: "boolean", title: "Sure", default: true } } }
  for (const message of ["Keep the logs?", "Erase the backups?"]) {
    await stage.ask("elicitation/create", { mode: "form", message, requestedSchema })
  }
}

async function visit(stage, url) {
  const { action } = await stage.ask("elicitation/create", { mode: "url", elicitationId: "e", message: "Sign in", url })
  stage.say(`The answer was ${action}.`)
}

export const scenes = [
  [/^ask to run (.*)/s, commands],
  [/^ask at length/, longInput],
  [/^ask awkwardly/, awkward],
  [/^ask twice/, twoForms],
  [/^ask to visit (.*)/, visit],
]
