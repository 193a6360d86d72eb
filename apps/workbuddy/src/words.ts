/** The page's language. Each part of the application keeps its own words, in a `words.ts` beside it. */

/** The first of the browser's languages that the page has. */
export const language = navigator.languages.map((tag) => tag.slice(0, 2)).find(isOffered) ?? "en"

function isOffered(code: string): code is "en" | "zh" {
  return code === "en" || code === "zh"
}

/** Gives the words in the page's language. One that the Chinese lack does not compile. */
export function words<Words>(english: Words, chinese: NoInfer<Words>): Words {
  return language === "zh" ? chinese : english
}
