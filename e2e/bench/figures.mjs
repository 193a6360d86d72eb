// Sums up the rounds of a benchmark.

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

/** The median, and the range in brackets. */
export function figuresOf(values, digits) {
  const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((it) =>
    it.toFixed(digits),
  )
  return `${middle} (${least}–${most})`
}
