// Who is signed in, by a random cookie. A restart signs everybody out.

import { randomBytes } from "node:crypto"
import { deleteCookie, getCookie, setCookie } from "hono/cookie"

const COOKIE = "session"
const LIFETIME_SECONDS = 12 * 3600

export class Sessions {
  #users = new Map()
  #cookie

  constructor(origin) {
    const secure = origin.startsWith("https:")
    this.#cookie = { httpOnly: true, sameSite: "Lax", secure, prefix: secure ? "host" : undefined }
  }

  begin(c, user) {
    const id = randomBytes(32).toString("base64url")
    this.#users.delete(this.#idOf(c))
    this.#users.set(id, user)
    setTimeout(() => this.#users.delete(id), LIFETIME_SECONDS * 1000).unref()
    setCookie(c, COOKIE, id, { ...this.#cookie, maxAge: LIFETIME_SECONDS })
  }

  userOf(c) {
    return this.#users.get(this.#idOf(c))
  }

  end(c) {
    this.#users.delete(this.#idOf(c))
    deleteCookie(c, COOKIE, this.#cookie)
  }

  #idOf(c) {
    return getCookie(c, COOKIE, this.#cookie.prefix)
  }
}
