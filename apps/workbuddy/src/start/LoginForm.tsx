/** Asks for a key, or for a gateway. */

import type { LoginMethod } from "@alwith/api"
import { ChevronRight } from "lucide-react"
import type { FormEvent, KeyboardEvent } from "react"
import { isComposing } from "../parts/keys"
import type { Secrets } from "./login-ways"
import { t } from "./words"

export function LoginForm({ method, onSubmit }: { method: LoginMethod; onSubmit(secrets: Secrets): void }) {
  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault()
    const form = new FormData(event.currentTarget)
    const read = (name: string) => String(form.get(name)).trim()
    if (method.kind === "key") return onSubmit({ key: read("key") })
    const headers = read("header") ? { [read("header")]: read("value") } : undefined
    onSubmit({ gateway: { baseUrl: read("address"), headers } })
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter" && isComposing(event)) event.preventDefault()
  }

  const field = (label: string, name: string, type: string, required: boolean) => (
    <label title={method.description ?? undefined}>
      {label}
      <input
        className="line-input"
        name={name}
        type={type}
        required={required}
        autoComplete="off"
        onKeyDown={onKeyDown}
      />
    </label>
  )

  if (method.kind === "key") {
    return (
      <form className="login-form" onSubmit={submit}>
        {field(method.name, "key", "password", true)}
        <button type="submit">{t.useKey}</button>
      </form>
    )
  }
  return (
    <details>
      <summary>
        {method.name} <ChevronRight />
      </summary>
      <form className="login-form" onSubmit={submit}>
        {field(t.gatewayAddress, "address", "url", true)}
        {field(t.gatewayHeader, "header", "text", false)}
        {field(t.gatewayValue, "value", "password", false)}
        <button type="submit">{t.useGateway}</button>
      </form>
    </details>
  )
}
