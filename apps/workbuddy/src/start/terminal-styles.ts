/**
 * xterm.js styles itself with `<style>` elements and `style` attributes, which the content security policy forbids.
 * The policy does allow the same styles through the CSS object model, so they are sent that way.
 */

/** Turns the `<style>` elements of `root` into constructed sheets, before it is in the page. Gives the way to drop them. */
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

// xterm.js has no hook for how it colours a span. This has the same effect as the method that it stands in for.
HTMLSpanElement.prototype.setAttribute = function (this: HTMLSpanElement, name, value) {
  if (name === "style") this.style.cssText = value
  else Element.prototype.setAttribute.call(this, name, value)
}
