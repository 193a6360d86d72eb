// The routes: signing in, WorkBuddy and its tokens, and read-only links.

import { fileURLToPath } from "node:url"
import { WebSocketRuntimeClient } from "@alwith/api"
import { serveStatic } from "@hono/node-server/serve-static"
import { Hono } from "hono"
import { bodyLimit } from "hono/body-limit"
import { csrf } from "hono/csrf"
import { secureHeaders } from "hono/secure-headers"
import { RateLimiterMemory } from "rate-limiter-flexible"
import { accountPage, linkPage, loginPage, problemPage, workBuddyPage } from "./pages.mjs"
import { Sessions } from "./sessions.mjs"

export function createApp({ origin, ui, serverUrl, socketUrl, users, links, sign }) {
  const app = new Hono()
  const sessions = new Sessions(origin)
  const attempts = new RateLimiterMemory({ points: 10, duration: 60 })

  app.use(secureHeaders({ contentSecurityPolicy: policy(socketUrl), referrerPolicy: "same-origin" }))
  app.use(csrf({ origin }), bodyLimit({ maxSize: 4096 }))
  app.get("/assets/*", serveStatic({ root: ui }))
  app.get("/icon.svg", serveStatic({ root: ui }))
  app.get("/style.css", serveStatic({ root: fileURLToPath(new URL(".", import.meta.url)) }))
  app.use((c, next) => {
    c.header("Cache-Control", "no-store")
    return next()
  })

  app.get("/login", (c) => c.html(loginPage()))
  app.post("/login", async (c) => {
    const [name, password] = [await field(c, "name"), await field(c, "password")]
    const mayTry = await attempts.consume(name).catch(() => false)
    if (!mayTry) return c.html(loginPage("Too many attempts. Wait a minute."), 429)
    if (!(await users.check(name, password))) return c.html(loginPage("The name or the password is wrong."), 401)
    sessions.begin(c, name)
    return c.redirect("/", 303)
  })

  // Whoever has a link may watch its conversation, without an account.
  app.get("/shared/:secret", (c) => {
    const secret = c.req.param("secret")
    if (!links.find(secret)) return c.html(problemPage("This link was withdrawn, or it is incomplete."), 404)
    return c.html(workBuddyPage(ui, { socket: socketUrl, tokens: `/shared/${secret}/token` }))
  })
  app.post("/shared/:secret/token", async (c) => {
    const link = links.find(c.req.param("secret"))
    if (!link) return c.text("This link was withdrawn.", 403)
    return c.text(await sign(link.user, { access: "watch", conversation: link.conversation }))
  })

  // All that follows is for a user who has signed in. Their name is their space.
  app.use((c, next) => {
    c.set("user", sessions.userOf(c))
    if (c.var.user) return next()
    return c.req.path === "/token" ? c.text("Sign in first.", 401) : c.redirect("/login", 303)
  })

  app.get("/", (c) => c.html(workBuddyPage(ui, { socket: socketUrl, tokens: "/token", account: "/account" })))
  app.post("/token", async (c) => c.text(await sign(c.var.user, { access: "full" })))

  app.get("/account", async (c) => {
    const { user } = c.var
    const port = new WebSocketRuntimeClient(serverUrl, await sign(user, { access: "watch" }), { giveUpAfterMs: 0 })
    // Signing out and withdrawing links must work while the space does not.
    const { items = [], error } = await port.conversations({ limit: 100 }).catch((error) => ({ error }))
    port.close()
    return c.html(accountPage({ user, conversations: items, shared: links.sharedBy(user), error }))
  })
  app.post("/share", async (c) => {
    const conversation = await field(c, "conversation")
    if (!conversation) return c.html(problemPage("Choose a conversation to share."), 400)
    return c.html(linkPage(`${origin}/shared/${links.add(c.var.user, conversation)}`))
  })
  app.post("/withdraw", async (c) => {
    links.withdraw(c.var.user, await field(c, "conversation"))
    return c.redirect("/account", 303)
  })
  app.post("/logout", (c) => {
    sessions.end(c)
    // WorkBuddy shows nobody the drafts of another, but they would stay on this computer's disk.
    c.header("Clear-Site-Data", '"storage"')
    return c.redirect("/login", 303)
  })

  return app
}

async function field(c, name) {
  const value = (await c.req.parseBody())[name]
  return typeof value === "string" ? value : ""
}

/** The page shows what agents write, so it may load nothing from elsewhere. */
function policy(socketUrl) {
  return {
    defaultSrc: ["'self'"],
    connectSrc: ["'self'", new URL(socketUrl).origin],
    imgSrc: ["'self'", "data:", "blob:"],
    objectSrc: ["'none'"],
    baseUri: ["'none'"],
    formAction: ["'self'"],
    frameAncestors: ["'none'"],
  }
}
