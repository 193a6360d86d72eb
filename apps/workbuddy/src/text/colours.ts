/** Syntax colours. The grammars are a third of the application, so they load when code is first shown. */

import { common, createLowlight } from "lowlight"
import { createElement, type ReactNode } from "react"

const lowlight = createLowlight(common)

export default function Coloured({ text, language }: { text: string; language: string }) {
  return lowlight.registered(language) ? spans(lowlight.highlight(language, text).children) : text
}

function spans(nodes: ReturnType<typeof lowlight.highlight>["children"], className?: string): ReactNode {
  const children = nodes.map((node) => {
    if (node.type === "element") return spans(node.children, [node.properties.className].flat().join(" "))
    return node.type === "text" ? node.value : null
  })
  return createElement("span", { className }, ...children)
}
