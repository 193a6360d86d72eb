// Nothing public goes undocumented, and no link in the documentation leads nowhere.

import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, test } from "vitest"
import { ROOT } from "../harness/index.ts"
import { PAGES, quotesOf, read } from "./fences.ts"

const PACKAGE = "packages/api"
const entries: Record<string, { types?: string }> = JSON.parse(read(`${PACKAGE}/package.json`)).exports
const declarations = Object.entries(entries).flatMap(([entry, { types }]) => (types ? [[entry, types] as const] : []))

const captures = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), ([, capture = ""]) => capture)

/** The words that a text sets as code. */
const codeWords = (text: string) =>
  new Set(
    captures(text, /(```[\s\S]*?```|`[^`\n]+`)/g)
      .join(" ")
      .match(/\w+/g),
  )

/** The values and types that a declaration file exports. */
function exportsOf(file: string): string[] {
  const text = read(file)
  return [
    ...captures(text, /^export (?:declare )?(?:abstract )?(?:class|const|function|interface|type|enum) (\w+)/gm),
    ...captures(text, /^export (?:type )?\{([^}]*)\}/gm).flatMap((list) => captures(list, /(\w+)\s*(?:,|$)/g)),
    ...captures(text, /^export (?:type )?\* from "(.*)\.js"/gm).flatMap((stem) =>
      exportsOf(join(dirname(file), `${stem}.d.ts`)),
    ),
  ]
}

test.each(declarations)("the docs name every export of the entry %s, and every public member", async (entry, types) => {
  const names = exportsOf(join(PACKAGE, types))
  const values = Object.keys(await import(join("@alwith/api", entry)))
  expect(values.length).toBeGreaterThan(0)
  expect(names).toEqual(expect.arrayContaining(values))
  const documented = codeWords(PAGES.map(read).join("\n"))
  expect([...names, ...membersOf(join(PACKAGE, types), values)].filter((name) => !documented.has(name))).toEqual([])
})

/** The public members of the classes among `names`, which a declaration file or those that it imports declare. */
function membersOf(file: string, names: string[]): string[] {
  const files = new Set([file])
  for (const each of files) {
    for (const stem of captures(read(each), /from "(\..*)\.js"/g)) files.add(join(dirname(each), `${stem}.d.ts`))
  }
  const text = [...files].map(read).join("\n")
  return names.flatMap((name) => {
    const [, head = "", body = ""] = new RegExp(`class ${name}\\b(.*)\\{\\n([\\s\\S]*?)^\\}`, "m").exec(text) ?? []
    const own = captures(body, /^ {4}(?:(?:static|readonly|get) )*(?!constructor)(\w+)[?(<:]/gm)
    return [...own, ...captures(head, /extends (\w+)/g).flatMap((base) => membersOf(file, [base]))]
  })
}

test("the protocol's two pages have a row for every method and every event of the wire", () => {
  const wire = read(`${PACKAGE}/src/runtime/wire.ts`)
  const rowsUnder = (heading: string) => {
    const section = read("PROTOCOL.md")
      .split(/^## /m)
      .find((each) => each.startsWith(`${heading}\n`))
    return codeWords(captures(section ?? "", /^\| (.*?) \|/gm).join(" "))
  }
  const conversationRows = (heading: string) => {
    const tables = read("docs/conversation-protocol.md").split("\n\n")
    const rows = tables.filter((table) => table.startsWith(`| ${heading} |`)).join("\n")
    return codeWords(captures(rows, /^\| (.*?) \|/gm).join(" "))
  }
  const methodRows = new Set([...rowsUnder("Methods"), ...conversationRows("Method")])
  const eventRows = new Set([...rowsUnder("Events"), ...conversationRows("`type`")])
  const methods = captures(wire, /^ {2}(\w+): \{ params: /gm)
  const events = captures(wire, /"type": "(?!ready)(\w+)"/g)
  expect(methods).toContain("prompt")
  expect(events).toContain("exit")
  expect(read("PROTOCOL.md")).toContain('{"type":"ready"')
  expect(methods.filter((method) => !methodRows.has(method))).toEqual([])
  expect([...eventRows].filter((word) => word !== "type").sort()).toEqual(events.sort())
})

test.each([...PAGES, "PROTOCOL.md"])("the links in %s lead somewhere", (page) => {
  const prose = (file: string) => read(file).replace(/^ *```[\s\S]*?^ *```/gm, "")
  const anchorsOf = (file: string) =>
    captures(prose(file), /^#+ (.*)/gm).map((title) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    )
  const broken = captures(prose(page), /\]\((?!\w+:)([^) ]+)\)/g).filter((link) => {
    const [path, anchor] = link.split("#")
    const file = path ? join(dirname(page), path) : page
    return !existsSync(join(ROOT, file)) || (anchor && !anchorsOf(file).includes(anchor))
  })
  expect(broken).toEqual([])
})

test("what the docs quote of an example is in its file", () => {
  const quotes = PAGES.flatMap(quotesOf)
  expect(quotes.length).toBeGreaterThan(0)
  for (const { file, code } of quotes) expect(read(file)).toContain(code)
})
