/** Random ids. `crypto.randomUUID` is missing on a page that another machine serves over plain HTTP. */

export function newId() {
  return crypto.getRandomValues(new Uint32Array(2)).join("-")
}
