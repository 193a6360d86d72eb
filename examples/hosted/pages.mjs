// The HTML. The `html` tag escapes every value, so names and titles stay text.

import { readFileSync } from "node:fs"
import { join } from "node:path"
import { html } from "hono/html"

/** WorkBuddy's own page, told in its head where the server, its tokens and the user's account are. */
export function workBuddyPage(ui, settings) {
  const tags = Object.entries(settings).map(([name, value]) => html`<meta name="workbuddy-${name}" content="${value}">`)
  return readFileSync(join(ui, "index.html"), "utf8").replace("</head>", (end) => tags.join("") + end)
}

function page(title, body) {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <link rel="icon" href="/icon.svg">
        <link rel="stylesheet" href="/style.css">
        <title>${title}</title>
      </head>
      <body><main><h1>${title}</h1>${body}</main></body>
    </html>`
}

const alert = (text) => text && html`<p role="alert">${text}</p>`

export function problemPage(problem) {
  return page("That did not work", alert(problem))
}

export function loginPage(problem) {
  return page(
    "Sign in",
    html`<form method="post" action="/login">
      <label>Name <input name="name" autocomplete="username" required autofocus></label>
      <label>Password <input name="password" type="password" autocomplete="current-password" required></label>
      ${alert(problem)}
      <button>Sign in</button>
    </form>`,
  )
}

export function accountPage({ user, conversations, shared, error }) {
  const titles = new Map(conversations.map((it) => [it.conversationId, it.title || it.labels?.firstPrompt]))
  const rows = [...new Set([...titles.keys(), ...shared])].map(
    (id) => html`<li><form method="post" action="/share">
      <input type="hidden" name="conversation" value="${id}">
      <span>${titles.get(id) || id}</span>
      ${shared.has(id) && html`<button formaction="/withdraw">Stop sharing</button>`}
      <button>Make a link</button>
    </form></li>`,
  )
  return page(
    user,
    html`<p><a href="/">Back to WorkBuddy</a></p>
      <h2>Share a conversation</h2>
      <p>Whoever has a link can read all of its conversation as it goes on, with the changes to files. They cannot act.</p>
      ${alert(error?.message)}
      <ul>${rows}</ul>
      <form method="post" action="/logout"><button>Sign out</button></form>`,
  )
}

export function linkPage(link) {
  return page(
    "Your read-only link",
    html`<label>Copy it now, since it is shown only once <input readonly value="${link}"></label>
      <p><a href="/account">Back to your account</a></p>`,
  )
}
