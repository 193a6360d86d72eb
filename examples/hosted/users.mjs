// Who may sign in. Only a salted hash of each password is stored.

import { randomBytes, scrypt, timingSafeEqual } from "node:crypto"
import { join } from "node:path"
import { promisify } from "node:util"
import { changeTable, readTable } from "./table.mjs"

const COST = { N: 2 ** 15, r: 8, p: 3, maxmem: 64 << 20 }

const hashOf = (password, salt) => promisify(scrypt)(password, salt, 32, COST)

export class Users {
  #file

  constructor(dir) {
    this.#file = join(dir, "users.json")
  }

  /** Gives the user's new password. */
  async add(name) {
    if (!/^[\p{L}\p{N}_.@-]{1,64}$/u.test(name)) throw new Error("a name has 1 to 64 letters, digits, or any of _.@-")
    const password = randomBytes(15).toString("base64url")
    const salt = randomBytes(16).toString("hex")
    const hash = (await hashOf(password, salt)).toString("hex")
    changeTable(this.#file, (users) => users.set(name, { salt, hash }))
    return password
  }

  /** It takes as long for an unknown name, so the time does not tell who has an account. */
  async check(name, password) {
    const user = readTable(this.#file).get(name)
    const hash = await hashOf(password, user?.salt ?? "")
    return user !== undefined && timingSafeEqual(hash, Buffer.from(user.hash, "hex"))
  }
}
