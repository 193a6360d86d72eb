#!/usr/bin/env node
// A module that uses each ability of ModuleRuntimeClient on request.

import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { ModuleRuntimeClient } from "@alwith/api/module"

const methods = {
  echo: (params) => params,
  nothing() {},
  "about/me": () => ({ name: process.env.ALWITH_MODULE_NAME, cwd: process.cwd(), pid: process.pid }),
  throw: (fields) => Promise.reject(Object.assign(new Error("it broke"), fields)),
  badResult: () => 1n,
  badError: () => Promise.reject(Object.assign(new Error("it broke"), { code: 7, data: 1n })),
  emit: (event) => port.emit(event),
  call: ({ method, params }) => port.request(method, params),
  exit: () => process.exit(3),
  async hang(file, signal) {
    port.emit({ type: "hanging" })
    await once(signal, "abort")
    writeFileSync(file, await port.ping().catch(({ code }) => String(code)))
  },
}

const port = new ModuleRuntimeClient({ handle: (method, params, signal) => methods[method](params, signal) })
