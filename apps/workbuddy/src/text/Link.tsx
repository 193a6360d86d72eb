/** A link that an agent supplied. */

import type { ComponentProps } from "react"

/** Only web and mail addresses can be followed; any other stays text. */
export function Link(props: ComponentProps<"a"> & { href: string }) {
  if (!/^(https?:\/\/|mailto:)/i.test(props.href)) return <span title={props.href}>{props.children}</span>
  return <a {...props} title={props.href} target="_blank" rel="noreferrer" />
}
