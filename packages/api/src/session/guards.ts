/** Type guards for ACP's open unions, whose catch-all members keep a plain comparison from narrowing. */

import type * as acp from "@agentclientprotocol/sdk/experimental/v2/unstable"
import { isObject, metaField } from "./json.js"
import type { BooleanOption, DiffEntry, FormElicitation, SelectOption } from "./types.js"

const has =
  <T>(key: string, tag: string) =>
  (value: unknown): value is T =>
    isObject(value) && value[key] === tag

type Tagged<Union, Type> = Extract<Union, { type: Type }>

/** Whether a content block is text. */
export const isText = has<Tagged<acp.ContentBlock, "text">>("type", "text")
/** Whether a content block is an image. */
export const isImage = has<Tagged<acp.ContentBlock, "image">>("type", "image")
/** Whether a content block links to a resource. */
export const isResourceLink = has<Tagged<acp.ContentBlock, "resource_link">>("type", "resource_link")
/** Whether a content block holds a resource. */
export const isEmbeddedResource = has<Tagged<acp.ContentBlock, "resource">>("type", "resource")
/** Whether a piece of a tool's content wraps a content block. */
export const isContentEntry = has<Tagged<acp.ToolCallContent, "content">>("type", "content")
/** Whether a piece of a tool's content is a diff, of either ACP version. */
export const isDiffEntry = has<DiffEntry>("type", "diff")
/** Whether a plan is a list of entries. */
export const isPlanItems = has<Tagged<acp.PlanUpdateContent, "items">>("type", "items")
/** Whether a plan is a Markdown document. */
export const isPlanMarkdown = has<Tagged<acp.PlanUpdateContent, "markdown">>("type", "markdown")
/** Whether a config option has a list of values. */
export const isSelectOption = has<SelectOption>("type", "select")
/** Whether a config option is on or off. */
export const isBooleanOption = has<BooleanOption>("type", "boolean")
/** Whether a permission's `subject` is a tool call. */
export const isToolCallSubject = has<Tagged<acp.RequestPermissionSubject, "tool_call">>("type", "tool_call")
/** Whether a questionnaire's params describe a form. */
export const isFormElicitation = has<FormElicitation>("mode", "form")
/** Whether a questionnaire's params send the user to a URL. */
export const isUrlElicitation = has<Extract<acp.CreateElicitationRequest, { mode: "url" }>>("mode", "url")

/** Whether a content block or a tool's `rawOutput` is a link in the place of something large, for `fetchContent`. */
export function isDeferred(
  value: unknown,
): value is Tagged<acp.ContentBlock, "resource_link"> & { _meta: { alwith: { deferred: true } } } {
  return isResourceLink(value) && metaField(value._meta, "alwith", "deferred") === true
}

/** Whether a select option's `options` are groups of values. */
export function isGroupedSelect(options: acp.SessionConfigSelectOptions): options is acp.SessionConfigSelectGroup[] {
  const first: unknown = options[0]
  return isObject(first) && Array.isArray(first.options)
}
