/**
 * xterm.js styles itself with `<style>` elements and `style` attributes, which the content security policy forbids.
 * The policy does allow the same styles through the CSS object model, so they are sent that way.
 */

/** Keeps the `<style>` elements of `root`, which must not be in the page yet, as constructed sheets. Gives the way to drop them. */
export function adoptStyles(root: HTMLElement): () => void {
  const sheets = Array.from(root.querySelectorAll("style"), (style) => {
    const sheet = new CSSStyleSheet()
    const copy = () => sheet.replaceSync(style.textContent ?? "")
    style.remove()
    new MutationObserver(copy).observe(style, { childList: true })
    copy()
    return sheet
  })
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, ...sheets]
  return () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet))
  }
}

function createElement(tag: string) {
  const element = document.createElement(tag)
  element.setAttribute = (name, value) => {
    if (name === "style") element.style.cssText = value
    else Element.prototype.setAttribute.call(element, name, value)
  }
  return element
}

/** The document, but for that its new elements take a `style` attribute through the object model. */
export const styledByScript = new Proxy(document, {
  get(target, name) {
    if (name === "createElement") return createElement
    const value = Reflect.get(target, name)
    return typeof value === "function" ? value.bind(target) : value
  },
})
