/** A method of logging in, with how to run it. */

import {
  EngineLogin,
  type EngineLoginOptions,
  type FrameRuntimeClient,
  type LoginInput,
  type LoginMethod,
} from "@alwith/api"

export type Secrets = Pick<LoginInput, "key" | "gateway">

export interface RunningLogin extends Partial<Pick<EngineLogin, "write" | "resize">> {
  ended: Promise<{ error: Error | null }>
  cancel(): Promise<void>
}

export interface Way {
  method: LoginMethod
  begin(input: Secrets & Pick<EngineLoginOptions, "size" | "onOutput" | "onPage">): Promise<RunningLogin>
}

export function engineWays(port: FrameRuntimeClient, launch: EngineLoginOptions["launch"], methods: LoginMethod[]) {
  return methods.map(
    (method): Way => ({
      method,
      begin: (input) => EngineLogin.start(port, { ...input, launch, methodId: method.id }),
    }),
  )
}
