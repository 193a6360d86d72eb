/** The content of a message: text, images and files. */

import { isEmbeddedResource, isImage, isResourceLink, isText, type MessageItem } from "@alwith/api"
import { FileText } from "lucide-react"
import { createElement, Fragment } from "react"
import { Link } from "../text/Link"
import { Markdown } from "../text/Markdown"
import { Picture } from "../text/Picture"

type Block = MessageItem["content"][number]

/** `verbatim` is for what the user wrote, which is shown as it was typed. */
export function Blocks({ content, verbatim }: { content: Block[]; verbatim?: boolean }) {
  return createElement(Fragment, null, ...content.map((block) => draw(block, verbatim)))
}

function draw(block: Block, verbatim?: boolean) {
  if (isText(block)) return verbatim ? <p>{block.text}</p> : <Markdown text={block.text} />
  if (isImage(block)) {
    return <Picture alt="Attachment" src={`data:${block.mimeType};base64,${block.data}`} />
  }
  const uri = isResourceLink(block) ? block.uri : isEmbeddedResource(block) ? block.resource.uri : ""
  return (
    <p className="aside">
      <FileText />
      <Link href={uri}>{isResourceLink(block) ? block.name : uri || `Attached ${block.type}`}</Link>
    </p>
  )
}
