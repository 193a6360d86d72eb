// Random choices that a seed repeats.

export function picker(seed: number) {
  let state = seed
  return <Choice>(choices: Choice[]): Choice => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return choices[Math.floor((state / 2 ** 32) * choices.length)] as Choice
  }
}
