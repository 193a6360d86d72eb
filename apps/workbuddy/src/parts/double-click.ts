/**
 * A double click on a button acts once. Its second half would press that button again, or one that the first half has
 * brought up under the pointer, or select text there and drop the focus.
 */
export function ignoreSecondClicks() {
  let beganOnButton = false
  function guard(event: MouseEvent) {
    // `detail` counts the clicks in a row, and is 0 for a key.
    if (event.detail === 1 && event.type === "mousedown") {
      beganOnButton = event.target instanceof Element && event.target.closest("button, a") !== null
    } else if (event.detail > 1 && beganOnButton) {
      event.preventDefault()
      event.stopPropagation()
    }
  }
  for (const type of ["mousedown", "click"] as const) addEventListener(type, guard, { capture: true })
}
