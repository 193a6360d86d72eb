//! A conversation's folder: what its turns did to the files, taking that back, and worktrees. Paths are relative to the
//! conversation's `cwd`, with `/` between their parts. Later releases may add fields.

wire_words! {
    /// What has happened to a file. One that was renamed is deleted under one name and added under another.
    pub enum FileStatus {
        /// Its content, its permissions or its kind has changed.
        #[default]
        Modified,
        /// It is new.
        Added,
        /// It is gone.
        Deleted,
    }

    /// Whether a change can be shown as a patch.
    pub enum DiffKind {
        /// It can.
        #[default]
        Text,
        /// The file is no text.
        Binary,
        /// The patch would exceed 2 MiB.
        TooLarge,
    }
}

wire_structs! {
    /// A file that has changed.
    pub struct FileChange {
        /// The file.
        pub path: String,
        /// What has happened to it.
        pub status: FileStatus,
        /// How many lines it has gained; null if it is binary.
        pub added: Option<u64>,
        /// How many lines it has lost; null if it is binary.
        pub removed: Option<u64>,
    }

    /// The result of `conversationChanges`.
    pub struct Changes {
        /// The files, in the order of their paths.
        pub files: Vec<FileChange>,
        /// What the list leaves out or cannot tell, for people.
        pub note: Option<String>,
    }

    /// The result of `conversationDiff`.
    pub struct FileDiff {
        /// The file.
        pub path: String,
        /// Whether there is a patch.
        pub kind: DiffKind,
        /// A unified patch, as `git diff` writes it.
        pub patch: Option<String>,
    }

    /// A rewind that can be undone.
    pub struct RewindInfo {
        /// Names it within its conversation.
        pub rewind_id: String,
        /// It went back to before this turn.
        pub turn_id: String,
        /// Whether it took back files.
        pub files: bool,
        /// Whether it took back messages.
        pub messages: bool,
        /// When, in epoch milliseconds.
        pub at: u64,
    }

    /// The result of `conversationRewind` and `conversationUndoRewind`.
    pub struct RewindResult {
        /// Names the rewind.
        pub rewind_id: String,
        /// The turns that were undone, or brought back, in their order.
        pub turn_ids: Vec<String>,
        /// What this call has done to the files.
        pub files: Vec<FileChange>,
    }

    /// A conversation's own checkout of a repository.
    pub struct Worktree {
        /// Its top folder. The conversation's `cwd` is this or lies in it.
        pub path: String,
        /// The branch that was made for it.
        pub branch: String,
        /// The top folder of the checkout that it was made from.
        pub repository: String,
        /// The commit at which its branch began.
        pub base: String,
    }

    /// The result of `conversationCommit`.
    pub struct CommitResult {
        /// The new commit's id.
        pub commit: String,
        /// The branch that it is on; null if HEAD is detached.
        pub branch: Option<String>,
        /// The files that it has changed.
        pub paths: Vec<String>,
    }

    /// A file that a search has found.
    pub struct FoundFile {
        /// The file.
        pub path: String,
        /// Its `file:` address, for an ACP `resource_link`.
        pub uri: String,
    }

    /// The result of `conversationFiles` and `findFiles`.
    pub struct FoundFiles {
        /// The best first.
        pub items: Vec<FoundFile>,
        /// False if the folder has more files than were looked at.
        pub complete: bool,
    }

    /// The result of `folders`.
    pub struct FolderListing {
        /// The folder, as an absolute path.
        pub path: String,
        /// The folder that it lies in; null at the top.
        pub parent: Option<String>,
        /// Whether it lies in a git repository.
        pub repository: bool,
        /// The first 2,000 folders in it, in the order of their names.
        pub items: Vec<Folder>,
    }

    /// A folder in another.
    pub struct Folder {
        /// Its name.
        pub name: String,
        /// Its absolute path.
        pub path: String,
    }
}

wire_params! {
    /// How to make a conversation's worktree.
    pub struct WorktreeParams {
        /// The branch, tag or commit to begin at; `HEAD` if omitted.
        pub base: Option<String>,
    }

    /// For `conversationChanges`.
    pub struct ConversationChangesParams {
        /// The conversation.
        pub conversation_id: String,
        /// The turn. If omitted, what all turns have changed together, less those whose files are undone.
        pub turn_id: Option<String>,
    }

    /// For `conversationDiff`.
    pub struct ConversationDiffParams {
        /// The conversation.
        pub conversation_id: String,
        /// The turn, or all of them as in `conversationChanges`.
        pub turn_id: Option<String>,
        /// One of the files that `conversationChanges` lists.
        pub path: String,
    }

    /// For `conversationRewind`.
    pub struct ConversationRewindParams {
        /// The conversation.
        pub conversation_id: String,
        /// This turn is undone, and all that ran after it.
        pub turn_id: String,
        /// Whether to restore the files that those turns changed; true if omitted.
        pub files: Option<bool>,
        /// Whether the agent is to forget those turns; true if omitted.
        pub messages: Option<bool>,
        /// Whether to restore files that something else has changed too.
        pub force: Option<bool>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationUndoRewind`.
    pub struct ConversationUndoRewindParams {
        /// The conversation.
        pub conversation_id: String,
        /// If given, the call is refused unless this is the conversation's `rewind`.
        pub rewind_id: Option<String>,
        /// Whether to restore files that have changed since the rewind.
        pub force: Option<bool>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationCommit`.
    pub struct ConversationCommitParams {
        /// The conversation.
        pub conversation_id: String,
        /// The commit's message.
        pub message: String,
        /// The files to commit. If omitted: all that has changed in a worktree, or else the files that its turns changed.
        pub paths: Option<Vec<String>>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationDelete`.
    pub struct ConversationDeleteParams {
        /// The conversation.
        pub conversation_id: String,
        /// Whether to remove its worktree even if that holds uncommitted work.
        pub force: Option<bool>,
        /// A label, such as a window's name, under which this connection acts.
        pub owner: Option<String>,
    }

    /// For `conversationFiles`.
    pub struct ConversationFilesParams {
        /// The conversation in whose folder to look.
        pub conversation_id: String,
        /// Some letters of a path, in their order. An empty one gives the files nearest to the top.
        pub query: String,
        /// At most this many; 20 if omitted, never more than 1,000.
        pub limit: Option<u64>,
    }

    /// For `findFiles`, which is `conversationFiles` for a folder that has no conversation yet.
    pub struct FindFilesParams {
        /// The folder in which to look.
        pub cwd: String,
        /// Some letters of a path, in their order. An empty one gives the files nearest to the top.
        pub query: String,
        /// At most this many; 20 if omitted, never more than 1,000.
        pub limit: Option<u64>,
    }

    /// For `folders`.
    pub struct FoldersParams {
        /// The folder to list, where `~` is the home folder; the runtime's working directory if omitted.
        pub path: Option<String>,
    }
}
