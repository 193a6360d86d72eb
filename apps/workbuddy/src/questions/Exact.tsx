/** Text that is to be approved, character for character. */

/** These draw nothing, or turn the text around them the other way. */
const HIDDEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu

export function Exact({ text, className = "" }: { text: string; className?: string }) {
  const spelled = text.replace(HIDDEN, (character) => `‹U+${character.codePointAt(0)?.toString(16).toUpperCase()}›`)
  return (
    <pre className={`exact ${className}`}>
      <code>{spelled}</code>
    </pre>
  )
}
