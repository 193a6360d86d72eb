// The runtime's methods for installing engines from the ACP registry.

import { ConversationCalls } from "./conversation-calls.js"
import type {
  RuntimeEngineProgress,
  RuntimeInstalledEngine,
  RuntimeInstallResult,
  RuntimeRegistryListing,
} from "./types.js"

type OnProgress = (progress: RuntimeEngineProgress) => void

/** The part of `FrameRuntimeClient` that docs/engines.md describes. An `id` is the registry's, or an engine's name. */
export abstract class RegistryCalls extends ConversationCalls {
  /** Reads the registry, and tells of each agent whether it can be installed and whether it is. */
  engineRegistry(): Promise<RuntimeRegistryListing> {
    return this.request("engineRegistry")
  }

  /** Lists what is installed, without asking the registry. */
  installedEngines(): Promise<RuntimeInstalledEngine[]> {
    return this.request("installedEngines")
  }

  /** Installs an agent, and resolves once its engine can be used. One that is installed keeps its version. */
  engineInstall(id: string, onProgress?: OnProgress): Promise<RuntimeInstallResult> {
    return this.#follow("engineInstall", id, onProgress)
  }

  /** Brings an installed agent to the registry's version. Running agents keep theirs. */
  engineUpdate(id: string, onProgress?: OnProgress): Promise<RuntimeInstallResult> {
    return this.#follow("engineUpdate", id, onProgress)
  }

  /** Removes an agent, and tells whether it was installed. Running agents go on. */
  engineRemove(id: string): Promise<boolean> {
    return this.request("engineRemove", { id })
  }

  #follow(method: string, id: string, onProgress?: OnProgress): Promise<RuntimeInstallResult> {
    if (!onProgress) return this.request(method, { id })
    const unsubscribe = this.listen("engineProgress", (progress) => {
      if (progress.id === id) onProgress(progress)
    })
    return this.request<RuntimeInstallResult>(method, { id }).finally(unsubscribe)
  }
}
