// What a conversation offers for its folder: seeing its changes, taking them back, committing them, and finding files.

import { needsNoAwait } from "../runtime/errors.js"
import type { Changes, CommitResult, FileDiff, RewindResult } from "../runtime/types.js"
import { throughBreaks } from "./breaks.js"
import type { Controller } from "./controller.js"
import type { FileLink, RewindOptions } from "./types.js"

/** The part of `Conversation` that docs/workspaces.md describes. Paths start from its `cwd`. */
export abstract class WorkspaceActions {
  readonly #controller: Controller

  protected constructor(controller: Controller) {
    this.#controller = controller
  }

  /** The files that a turn has changed; without one, what all turns whose files are not undone have changed together. */
  changes(turnId?: string): Promise<Changes> {
    return this.#read((id) => this.#controller.port.conversationChanges({ ...id, turnId }))
  }

  /** The change of one of those files, as a unified patch unless it is binary or too large. */
  diff(path: string, turnId?: string): Promise<FileDiff> {
    return this.#read((id) => this.#controller.port.conversationDiff({ ...id, turnId, path }))
  }

  /**
   * Goes back to before a turn, in the files and in what the agent knows. If something else has changed one of those
   * files too, it changes nothing and fails with `files_changed`; `pathsOf` names them.
   */
  rewind(turnId: string, { files, messages, force }: RewindOptions = {}): Promise<RewindResult> {
    const { port, mirror } = this.#controller
    return this.#controller.change("conversationRewind", async (id) => {
      const result = await port.conversationRewind({ ...id, turnId, files, messages, force })
      await mirror.thread.settled()
      return result
    })
  }

  /** Undoes the snapshot's `rewind`. If another window has undone it or rewound again, it fails with `no_rewind`. */
  undoRewind({ force }: { force?: boolean } = {}): Promise<RewindResult> {
    const { port, mirror } = this.#controller
    return this.#controller.change("conversationUndoRewind", async (id) => {
      const result = await port.conversationUndoRewind({ ...id, rewindId: mirror.info.rewind?.rewindId, force })
      await mirror.thread.settled()
      return result
    })
  }

  /** Commits `paths`; by default all that has changed in a worktree, or else the files that its turns have changed. */
  commit(message: string, { paths }: { paths?: readonly string[] } = {}): Promise<CommitResult> {
    return this.#controller.change("conversationCommit", (id) =>
      this.#controller.port.conversationCommit({ ...id, message, paths: paths && [...paths] }),
    )
  }

  /**
   * Finds files by some letters of their path, the best first: 20, or `limit`. Each can go into a prompt as it is.
   * `complete` is false if the folder has more files than were looked at.
   */
  findFiles(query: string, { limit }: { limit?: number } = {}): Promise<{ items: FileLink[]; complete: boolean }> {
    return this.#read(async (id) => {
      const { items, complete } = await this.#controller.port.conversationFiles({ ...id, query, limit })
      return { items: items.map(({ path, uri }) => ({ type: "resource_link", name: path, uri })), complete }
    })
  }

  /** A watcher may read too, and a read neither sets nor clears the snapshot's `error`. */
  #read<Result>(request: (id: { conversationId: string }) => Promise<Result>): Promise<Result> {
    const { port, mirror } = this.#controller
    return needsNoAwait(throughBreaks(port, () => request({ conversationId: mirror.info.conversationId })))
  }
}
