#!/usr/bin/env node
// A module that keeps agents working while nobody is there: it takes over a session, and answers its permission
// requests by rule. A request that no rule covers waits for the user.

import { Conversation, optionOfKind } from "@alwith/api"
import { ModuleRuntimeClient } from "@alwith/api/module"
import { decide, readRules } from "./rules.mjs"

const OPTION_KINDS = { allow: "allow_once", reject: "reject_once" }

/** By session id. */
const adopted = new Map()

const port = new ModuleRuntimeClient({
  handle(method, params) {
    if (method === "adopt") return adopt(params ?? {})
    if (method === "adopted") return Array.from(adopted, ([sessionId, { rules }]) => ({ sessionId, ...rules }))
    throw failure(-32601, `permission-policy has no method ${method}; it has adopt and adopted`)
  },
})

function failure(code, message) {
  return Object.assign(new Error(message), { code })
}

async function adopt({ sessionId, ...lists }) {
  if (typeof sessionId !== "string") throw failure(-32602, "sessionId: expected a string")
  const rules = readRules(lists)
  // Attaching would start an agent, and without the secrets of its launch.
  if ((await port.agentForSession(sessionId)) === null) throw failure(-32002, `no live agent holds ${sessionId}`)
  const chat = await Conversation.attach(port, sessionId, { turns: 1 })
  adopted.get(sessionId)?.chat.close()
  adopted.set(sessionId, { chat, rules })

  const judged = new WeakSet()
  chat.subscribe(({ owned, pending, session }) => {
    if (!owned) {
      chat.close()
      adopted.delete(sessionId)
      port.emit({ type: "released", sessionId })
      return
    }
    for (const question of pending) {
      if (question.kind !== "permission" || judged.has(question)) continue
      judged.add(question)
      void judge(chat, question, decide(rules, question.params, session.cwd))
    }
  })
}

async function judge(chat, { key, params }, decision) {
  // Never an option that says "always": the agent would stop asking, also once the user is back.
  const option = decision && optionOfKind(params, OPTION_KINDS[decision])
  const about = { sessionId: chat.sessionId, title: params.title }
  if (!option) return port.emit({ type: "left", ...about })
  try {
    await chat.answer(key, option.optionId)
    port.emit({ type: "decided", ...about, decision })
  } catch (error) {
    console.error(`permission-policy: cannot answer in ${chat.sessionId}: ${error.message}`)
  }
}
