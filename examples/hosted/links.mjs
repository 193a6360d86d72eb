// Read-only links, each to one conversation. A link's address is its secret, so only a hash of that is stored.

import { createHash, randomBytes } from "node:crypto"
import { join } from "node:path"
import { changeTable, readTable } from "./table.mjs"

const idOf = (secret) => createHash("sha256").update(secret).digest("hex")

export class Links {
  #file

  constructor(dir) {
    this.#file = join(dir, "links.json")
  }

  /** Gives the new link's secret. */
  add(user, conversation) {
    const secret = randomBytes(24).toString("base64url")
    changeTable(this.#file, (links) => links.set(idOf(secret), { user, conversation }))
    return secret
  }

  find(secret) {
    return readTable(this.#file).get(idOf(secret))
  }

  /** The ids of the conversations that a user shares. */
  sharedBy(user) {
    const own = [...readTable(this.#file).values()].filter((link) => link.user === user)
    return new Set(own.map((link) => link.conversation))
  }

  /** Removes every link to a conversation. */
  withdraw(user, conversation) {
    changeTable(this.#file, (links) => {
      for (const [id, link] of links) {
        if (link.user === user && link.conversation === conversation) links.delete(id)
      }
    })
  }
}
