/** Lists of ACP content blocks: adding to them and reading their text. */

import type { ContentBlock, TextContent } from "@agentclientprotocol/sdk/experimental/v2/unstable"
import type { GivenBlock } from "../runtime/acp.js"
import type { Draft } from "./draft.js"
import { isText } from "./guards.js"

/** Text with nothing attached that would be lost in a join. */
const isPlain = (block: ContentBlock | undefined): block is TextContent & { type: "text" } =>
  block?.type === "text" && block.annotations == null && block._meta == null

export const isEmpty = (block: ContentBlock) => isPlain(block) && block.text === ""

/** `content` followed by `block`. Unless the block is empty, the result counts as changed. */
export function appended(draft: Draft, content: ContentBlock[], block: ContentBlock): ContentBlock[] {
  if (isEmpty(block)) return content
  const result = draft.growable(content)
  const last = result[result.length - 1]
  if (!isPlain(block)) result.push(block)
  else if (isPlain(last)) result[result.length - 1] = { type: "text", text: last.text + block.text }
  else result.push({ type: "text", text: block.text })
  return result
}

/** The text blocks of `content`, joined with nothing between them. */
export function textOf(content: readonly GivenBlock[]): string {
  let text = ""
  for (const block of content) if (isText(block)) text += block.text
  return text
}
