// Finds the TypeScript samples in the documentation.

import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { ROOT } from "../harness/index.ts"

const MARKERS = ["continued", "browser", "module", "compile-only"]

export interface Sample {
  /** The page and the line of its first fence, such as `docs/agents.md:12`. */
  name: string
  page: string
  /** A file name for it, without the extension. */
  stem: string
  language: "ts" | "tsx"
  where: "node" | "browser" | "module" | "compile-only"
  /** Each line of code stands at its line number in the page, so that errors point there. */
  code: string
  /** What its `// prints:` comments promise. */
  prints: string[]
}

export const PAGES = [
  ...readdirSync(ROOT).filter((file) => ["README.md", "SESSION.md"].includes(file)),
  ...readdirSync(join(ROOT, "docs")).flatMap((file) => (file.endsWith(".md") ? [`docs/${file}`] : [])),
]

export const read = (path: string) => readFileSync(join(ROOT, path), "utf8")

export function samplesOf(page: string, text = read(page)): Sample[] {
  const samples: Sample[] = []
  for (const fence of text.matchAll(/^( *)```(\w*)(.*)\n([\s\S]*?)^\1```$/gm)) {
    const [, , language = "", info = "", body = ""] = fence
    const line = text.slice(0, fence.index).split("\n").length
    const name = `${page}:${line}`
    const marker = info.trim()
    if (language === "js" && marker.startsWith("examples/")) continue
    if (/^(typescript|javascript|m?js|jsx)$/.test(language)) throw new Error(`${name}: tag it ts, so that it is tested`)
    if (language !== "ts" && language !== "tsx") continue
    if (marker && !MARKERS.includes(marker)) throw new Error(`${name}: ${marker} is none of ${MARKERS.join(", ")}`)
    if (marker !== "continued") {
      const where = (marker || "node") as Sample["where"]
      samples.push({ name, page, stem: name.replace(/\W/g, "-"), language, where, code: "", prints: [] })
    }
    const sample = samples.at(-1)
    if (!sample) throw new Error(`${name}: there is no sample to continue`)
    sample.code += "\n".repeat(line + 1 - sample.code.split("\n").length) + body
    sample.prints.push(...Array.from(body.matchAll(/\/\/ prints: (.*)/g), ([, promised = ""]) => promised))
  }
  return samples
}

/** The fences tagged `js examples/FILE`, each of which claims to be a part of that file. */
export function quotesOf(page: string): { file: string; code: string }[] {
  const fences = read(page).matchAll(/^```js (examples\/.*)\n([\s\S]*?)^```$/gm)
  return Array.from(fences, ([, file = "", code = ""]) => ({ file, code }))
}
