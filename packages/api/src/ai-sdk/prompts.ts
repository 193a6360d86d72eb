// Turns a user's message into a prompt, and content blocks back into parts of a message.

import type { FileUIPart, TextUIPart, UIMessage } from "ai"
import type { ContentBlock } from "../runtime/acp.js"
import { isDeferred, isResourceLink, isText } from "../session/index.js"

const BASE64_URL = /^data:[^,]*;base64,/
/** What precedes the name of an uploaded file, which has no address of its own. */
const ATTACHMENT = "attachment:"

/** A message as a prompt. `former` is the prompt that it is an edit of, whose large files are only links. */
export function promptOf({ parts }: UIMessage, former: readonly ContentBlock[] = []): ContentBlock[] {
  const prompt = parts.flatMap((part): ContentBlock[] => {
    if (part.type === "text") return part.text === "" ? [] : [{ type: "text", text: part.text }]
    if (part.type !== "file") return []
    return [former.find((block) => isDeferred(block) && block.uri === part.url) ?? blockOf(part)]
  })
  if (prompt.length === 0) throw new Error("the message has neither text nor a file")
  return prompt
}

function blockOf({ url, mediaType: mimeType, filename = "attachment" }: FileUIPart): ContentBlock {
  if (!BASE64_URL.test(url)) return { type: "resource_link", uri: url, name: filename, mimeType }
  const data = url.replace(BASE64_URL, "")
  if (mimeType.startsWith("image/")) return { type: "image", data, mimeType }
  if (mimeType.startsWith("audio/")) return { type: "audio", data, mimeType }
  const uri = ATTACHMENT + filename
  if (!mimeType.startsWith("text/")) return { type: "resource", resource: { uri, mimeType, blob: data } }
  const text = new TextDecoder().decode(Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0)))
  return { type: "resource", resource: { uri, mimeType, text } }
}

/** The parts that show a prompt. */
export function partsOfPrompt(content: readonly ContentBlock[]): (TextUIPart | FileUIPart)[] {
  return content.flatMap<TextUIPart | FileUIPart>((block) =>
    isText(block) ? { type: "text", text: block.text } : (fileOf(block) ?? []),
  )
}

/** The part for an image, audio, a resource or a link; null for any other block. */
export function fileOf(block: ContentBlock): FileUIPart | null {
  const { mimeType, data, blob, text, uri } = Object(block.type === "resource" ? Object(block).resource : block)
  const mediaType = mimeType ?? "application/octet-stream"
  if (isResourceLink(block)) return { type: "file", mediaType, url: block.uri, filename: block.name }
  const base64 = block.type === "resource" && typeof text === "string" ? toBase64(text) : (data ?? blob)
  if (typeof base64 !== "string") return null
  const filename = typeof uri === "string" && uri.replace(ATTACHMENT, "")
  return { type: "file", mediaType, url: `data:${mediaType};base64,${base64}`, ...(filename && { filename }) }
}

function toBase64(text: string): string {
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""))
}
