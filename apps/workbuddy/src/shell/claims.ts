/** What a server's token says of itself. Only the server can tell whether that is true. */

interface Claims {
  /** The same for all tokens of one user, or of one link. */
  holder: string
  /** In milliseconds since 1970. */
  expiresAt: number
}

/** Null for anything but a JWT with a subject and an end, such as a runtime's own token. */
export function claimsOf(token: string): Claims | null {
  try {
    const payload = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/")
    const bytes = Uint8Array.from(atob(payload), (character) => character.charCodeAt(0))
    const { sub, exp, access, conversation } = JSON.parse(new TextDecoder().decode(bytes))
    if (typeof sub !== "string" || typeof exp !== "number") return null
    return { holder: JSON.stringify([sub, access, conversation]), expiresAt: exp * 1000 }
  } catch {
    return null
  }
}
