/** The content of a message: text, images and files. */

import { isDeferred, isEmbeddedResource, isImage, isResourceLink, isText, type MessageItem } from "@alwith/api"
import { FileText } from "lucide-react"
import { createElement, Fragment, memo, type ReactNode } from "react"
import { Verbatim } from "../text/Code"
import { Link } from "../text/Link"
import { Markdown } from "../text/Markdown"
import { Picture } from "../text/Picture"
import { t as textWords } from "../text/words"
import { Card } from "./Card"
import { Deferred } from "./Deferred"
import { t } from "./words"

type Block = MessageItem["content"][number]

/** `verbatim` is for what the user wrote, which is shown as it was typed. */
export function Blocks({ content, verbatim }: { content: Block[]; verbatim?: boolean }) {
  const drawText = verbatim ? asTyped : asMarkdown
  const blocks = verbatim ? content : joined(content)
  return createElement(Fragment, null, ...blocks.map((block) => createElement(BlockView, { block, drawText })))
}

const asTyped = (text: string) => <p>{text}</p>
export const asMarkdown = (text: string) => <Markdown text={text} />

/** Chunks that carry annotations stay apart in a message, though they may end in the middle of a word. */
function joined(content: Block[]): Block[] {
  const blocks: Block[] = []
  for (const block of content) {
    const last = blocks.at(-1)
    if (isText(last) && isText(block)) blocks[blocks.length - 1] = { type: "text", text: last.text + block.text }
    else blocks.push(block)
  }
  return blocks
}

interface Props {
  block: Block
  drawText(text: string): ReactNode
}

export const BlockView = memo(({ block, drawText }: Props): ReactNode => {
  if (isText(block)) return drawText(block.text)
  if (isImage(block)) return <Picture alt={t.image} src={`data:${block.mimeType};base64,${block.data}`} />
  if (isDeferred(block)) {
    return <Deferred link={block}>{(value) => <BlockView block={value as Block} drawText={drawText} />}</Deferred>
  }
  if (isResourceLink(block)) return <Mention uri={block.uri} name={block.name} />
  if (!isEmbeddedResource(block)) return <Mention uri="" name={`${t.attachment} (${block.type})`} />
  const { resource } = block
  if (!("text" in resource)) return <Mention uri={resource.uri} name={resource.uri} />
  return (
    <Card className="thought" icon={<FileText />} title={resource.uri}>
      <Verbatim text={resource.text} label={textWords.copyCode} />
    </Card>
  )
})

function Mention({ uri, name }: { uri: string; name: string }) {
  return (
    <span className="mentioned">
      <FileText role="img" aria-label={t.file} />
      <Link href={uri}>{name}</Link>
    </span>
  )
}
