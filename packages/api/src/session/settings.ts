/** Folds what describes the session as a whole: its title, options, commands, usage and suggestions. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { isObject, metaField } from "./json.js"
import { count, list, maybe, object, shape, text, variant } from "./shapes.js"
import type { Meta } from "./types.js"

/** `value` with v1's name for a field changed to v2's. */
function renamed(value: Meta, from: string, to: string): Meta {
  if (!text(value[from]) || text(value[to])) return value
  const { [from]: id, ...rest } = value
  return { ...rest, [to]: id }
}

function inV2Shape(option: Meta): acp.SessionConfigOption {
  const { options } = option
  const groups = Array.isArray(options) && {
    options: options.map((each) => (isObject(each) ? renamed(each, "group", "groupId") : each)),
  }
  return { ...renamed(option, "id", "configId"), ...groups } as acp.SessionConfigOption
}

const option = (value: unknown): value is Meta => isObject(value) && (text(value.configId) || text(value.id))

export const configOptions = variant({ configOptions: list(option) }, (draft, update) => {
  const options = update.configOptions.map(inV2Shape)
  // A v1 agent's own list leaves out the options that were made from its modes and models.
  const kept = draft.session.configOptions.filter(
    (old) =>
      metaField(old._meta, "alwith", "legacy") === true &&
      !options.some((each) => each.configId === old.configId || (text(old.category) && each.category === old.category)),
  )
  draft.set("configOptions", [...options, ...kept])
})

export const currentMode = variant({ currentModeId: text }, (draft, { currentModeId: value }) => {
  const options = draft.session.configOptions
  const mode = options.find((each) => each.category === "mode") ?? options.find((each) => each.configId === "mode")
  const next = {
    ...(mode ?? {
      configId: "mode",
      name: "Mode",
      category: "mode",
      type: "select",
      options: [{ value, name: value }],
      _meta: { alwith: { legacy: true } },
    }),
    currentValue: value,
  } as acp.SessionConfigOption
  draft.set("configOptions", mode ? options.map((each) => (each === mode ? next : each)) : [...options, next])
})

export const commands = variant({ availableCommands: list(object<acp.AvailableCommand>()) }, (draft, update) =>
  draft.set("commands", update.availableCommands),
)

export const suggestions = variant({ suggestions: list(object<acp.PromptSuggestion>()) }, (draft, update) =>
  draft.set("suggestions", update.suggestions),
)

export const info = variant({ title: maybe(text) }, (draft, { title }) => draft.set("title", title))

const amount = (value: unknown): value is number => Number.isFinite(value)

export const usage = variant(
  { used: count, size: count, cost: maybe(shape({ amount, currency: text })) },
  (draft, { used, size, cost }) => {
    draft.set("usage", { used, size })
    draft.set("cost", cost && { amount: cost.amount, currency: cost.currency })
  },
)
