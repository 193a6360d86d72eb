// The tokens that alwith-server accepts.

import { SignJWT } from "jose"

/** Gives a function that signs a token for a space, with `{ access }` and, for a link, `{ conversation }`. */
export function tokenSigner(secret, seconds) {
  const key = new TextEncoder().encode(secret)
  return (space, claims) =>
    new SignJWT(claims)
      .setProtectedHeader({ alg: "HS256" })
      .setSubject(space)
      .setAudience("alwith-server")
      .setExpirationTime(`${seconds}s`)
      .sign(key)
}
