/** How engines and folders are named on the page. */

export function folderName(path: string) {
  return path.split(/[\\/]/).findLast(Boolean) ?? path
}

const ENGINE_NAMES = new Map([["opencode", "OpenCode"]])

export function engineName(engine: string) {
  return ENGINE_NAMES.get(engine) ?? engine.charAt(0).toUpperCase() + engine.slice(1)
}
