//! What an application can do about a conversation's files.

use super::Conversation;
use super::handle::params;
use crate::Call;
use crate::protocol::*;

impl Conversation {
    /// The files that its turns have changed, less what a rewind has taken back. Set `turn_id` for those of one turn.
    pub fn changes(&self) -> Call<ConversationChangesParams, Changes> {
        self.client.conversation_changes(params!(self, ConversationChangesParams {}))
    }

    /// The patch for one of the files that [`changes`](Self::changes) lists. Set `turn_id` as there.
    pub fn diff(&self, path: impl Into<String>) -> Call<ConversationDiffParams, FileDiff> {
        self.client.conversation_diff(params!(self, ConversationDiffParams { path: path.into() }))
    }

    /// Goes back to before a turn. Set `files` or `messages` to false to keep those.
    ///
    /// If something else has changed one of the files, it fails with [`Reason::FilesChanged`] unless `force` is set.
    pub fn rewind(&self, turn_id: impl Into<String>) -> Call<ConversationRewindParams, RewindResult> {
        self.client.conversation_rewind(params!(self, ConversationRewindParams { turn_id: turn_id.into() }))
    }

    /// Takes back the last rewind, which [`ConversationInfo::rewind`] describes.
    pub fn undo_rewind(&self) -> Call<ConversationUndoRewindParams, RewindResult> {
        self.client.conversation_undo_rewind(params!(self, ConversationUndoRewindParams {}))
    }

    /// Commits the files that its turns have changed, or all that has changed in its worktree. Set `paths` to choose.
    pub fn commit(&self, message: impl Into<String>) -> Call<ConversationCommitParams, CommitResult> {
        self.client.conversation_commit(params!(self, ConversationCommitParams { message: message.into() }))
    }

    /// Finds files in its folder by some letters of their paths, the best first.
    pub fn find_files(&self, query: impl Into<String>) -> Call<ConversationFilesParams, FoundFiles> {
        self.client.conversation_files(params!(self, ConversationFilesParams { query: query.into() }))
    }

    /// Keeps or stops keeping checkpoints, from the next turn on.
    pub fn set_checkpoints(&self, on: bool) -> Call<ConversationUpdateParams, ()> {
        self.client.conversation_update(params!(self, ConversationUpdateParams { checkpoints: Some(on) }))
    }
}
