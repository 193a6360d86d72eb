// The runtime's methods and events for conversations. Each method takes the params of the wire.

import type { GivenBlock } from "./acp.js"
import { FrameConnection } from "./connection.js"
import type { RuntimeEventFields, RuntimeMethods, Unsubscribe } from "./types.js"
import type { ConversationInfo } from "./wire.js"

type Params<Method extends keyof RuntimeMethods> = RuntimeMethods[Method]["params"]
type WithPrompt<Method extends keyof RuntimeMethods> = Omit<Params<Method>, "prompt"> & {
  prompt: string | GivenBlock[]
}
type Result<Method extends keyof RuntimeMethods> = Promise<RuntimeMethods[Method]["result"]>

/** The part of `FrameRuntimeClient` that docs/conversation-protocol.md describes. */
export abstract class ConversationCalls extends FrameConnection {
  /** Finds or makes a conversation. It starts no agent. */
  conversationOpen(params: Params<"conversationOpen">): Result<"conversationOpen"> {
    return this.request("conversationOpen", params)
  }

  /** Lists the sessions that an engine's agent itself holds. It starts one, and resolves when that is gone again. */
  engineSessions(params: Params<"engineSessions">): Result<"engineSessions"> {
    return this.request("engineSessions", params)
  }

  /** Makes a conversation of one of those sessions, and resolves once it has the history. */
  conversationImport(params: Params<"conversationImport">): Result<"conversationImport"> {
    return this.request("conversationImport", params)
  }

  /** Gives a conversation as it is now. */
  conversationGet(params: Params<"conversationGet">): Result<"conversationGet"> {
    return this.request("conversationGet", params)
  }

  /** Lists conversations, newest first. */
  conversations(params: Params<"conversations"> = {}): Result<"conversations"> {
    return this.request("conversations", params)
  }

  /** Changes the title, the labels or the settings. */
  conversationUpdate(params: Params<"conversationUpdate">): Result<"conversationUpdate"> {
    return this.request("conversationUpdate", params)
  }

  /** Sets an option, which a live agent may refuse. */
  conversationSetOption(params: Params<"conversationSetOption">): Result<"conversationSetOption"> {
    return this.request("conversationSetOption", params)
  }

  /** Puts a turn in the queue, and resolves once it is stored. */
  conversationSend(params: WithPrompt<"conversationSend">): Result<"conversationSend"> {
    this.narrowToListeners()
    return this.request("conversationSend", params)
  }

  /** Gives a turn; with `wait`, once it has ended. */
  conversationTurn(params: Params<"conversationTurn">): Result<"conversationTurn"> {
    this.narrowToListeners()
    return this.request("conversationTurn", params)
  }

  /** Lists turns, the last in the queue first. */
  conversationTurns(params: Params<"conversationTurns">): Result<"conversationTurns"> {
    return this.request("conversationTurns", params)
  }

  /** Takes back a turn, and tells whether it was still waiting. */
  conversationWithdraw(params: Params<"conversationWithdraw">): Result<"conversationWithdraw"> {
    return this.request("conversationWithdraw", params)
  }

  /** Replaces the prompt of a waiting turn. */
  conversationEdit(params: WithPrompt<"conversationEdit">): Result<"conversationEdit"> {
    return this.request("conversationEdit", params)
  }

  /** Puts these waiting turns first. */
  conversationReorder(params: Params<"conversationReorder">): Result<"conversationReorder"> {
    return this.request("conversationReorder", params)
  }

  /** Gives an open question, with its params however large. */
  conversationQuestion(params: Params<"conversationQuestion">): Result<"conversationQuestion"> {
    return this.request("conversationQuestion", params)
  }

  /** Answers a question. The first answer wins. */
  conversationAnswer(params: Params<"conversationAnswer">): Result<"conversationAnswer"> {
    return this.request("conversationAnswer", params)
  }

  /** Starts the agent, if there is none. */
  conversationWake(params: Params<"conversationWake">): Result<"conversationWake"> {
    return this.request("conversationWake", params)
  }

  /** Makes the agent this connection's, and resolves once it is ready. */
  conversationClaim(params: Params<"conversationClaim">): Result<"conversationClaim"> {
    return this.request("conversationClaim", params)
  }

  /** Logs the agent in. */
  conversationLogin(params: Params<"conversationLogin">): Result<"conversationLogin"> {
    return this.request("conversationLogin", params)
  }

  /** Goes on in a new session. */
  conversationSwitch(params: Params<"conversationSwitch">): Result<"conversationSwitch"> {
    return this.request("conversationSwitch", params)
  }

  /** Cancels the running turn, and withdraws the waiting ones. */
  conversationCancel(params: Params<"conversationCancel">): Result<"conversationCancel"> {
    return this.request("conversationCancel", params)
  }

  /** Ends the agent, and withdraws the waiting turns. */
  conversationStop(params: Params<"conversationStop">): Result<"conversationStop"> {
    return this.request("conversationStop", params)
  }

  /** Ends the agent, and erases the conversation. Uncommitted work in its worktree takes `force`. */
  conversationDelete(params: Params<"conversationDelete">): Result<"conversationDelete"> {
    return this.request("conversationDelete", params)
  }

  /** Reads some turns, across sessions. */
  conversationHistory(params: Params<"conversationHistory">): Result<"conversationHistory"> {
    return this.request("conversationHistory", params)
  }

  /** Reads an image or an output that `conversationHistory` gave as a link. */
  conversationContent(params: Params<"conversationContent">): Result<"conversationContent"> {
    return this.request("conversationContent", params)
  }

  /** Reads what its agents wrote to their stderr, oldest first. */
  conversationStderr(params: Params<"conversationStderr">): Result<"conversationStderr"> {
    return this.request("conversationStderr", params)
  }

  /** Lists the files that a turn has changed, or all turns. */
  conversationChanges(params: Params<"conversationChanges">): Result<"conversationChanges"> {
    return this.request("conversationChanges", params)
  }

  /** Gives the change of one of those files as a patch. */
  conversationDiff(params: Params<"conversationDiff">): Result<"conversationDiff"> {
    return this.request("conversationDiff", params)
  }

  /** Goes back to before a turn, in the files and in what the agent knows. */
  conversationRewind(params: Params<"conversationRewind">): Result<"conversationRewind"> {
    return this.request("conversationRewind", params)
  }

  /** Undoes the last rewind. */
  conversationUndoRewind(params: Params<"conversationUndoRewind">): Result<"conversationUndoRewind"> {
    return this.request("conversationUndoRewind", params)
  }

  /** Commits the conversation's changes to the repository that its folder lies in. */
  conversationCommit(params: Params<"conversationCommit">): Result<"conversationCommit"> {
    return this.request("conversationCommit", params)
  }

  /** Finds files in the conversation's folder by a fuzzy name. */
  conversationFiles(params: Params<"conversationFiles">): Result<"conversationFiles"> {
    return this.request("conversationFiles", params)
  }

  /** Finds files in any folder by a fuzzy name. */
  findFiles(params: Params<"findFiles">): Result<"findFiles"> {
    return this.request("findFiles", params)
  }

  /** Lists the folders in a folder, for a user to choose one. */
  folders(params: Params<"folders"> = {}): Result<"folders"> {
    return this.request("folders", params)
  }

  /** Narrows this connection's events. A client that has shown a `Conversation` calls it by itself. */
  conversationSubscribe(params: Params<"conversationSubscribe">): Result<"conversationSubscribe"> {
    this.leaveNarrowingToCaller()
    return this.request("conversationSubscribe", params)
  }

  /** Gives the id under which this connection owns agents. */
  ownerId(): Promise<string> {
    return this.request("ownerId", {})
  }

  /** Hears that a conversation was made or has changed. */
  onConversationChanged(handler: (conversation: ConversationInfo) => void): Promise<Unsubscribe> {
    return this.on("conversationChanged", ({ conversation }) => handler(conversation))
  }

  /** Hears that a conversation was deleted. */
  onConversationDeleted(handler: (event: RuntimeEventFields<"conversationDeleted">) => void): Promise<Unsubscribe> {
    return this.on("conversationDeleted", handler)
  }

  /** Hears that a turn was sent or has changed. */
  onTurnChanged(handler: (event: RuntimeEventFields<"turnChanged">) => void): Promise<Unsubscribe> {
    return this.on("turnChanged", handler)
  }
}
