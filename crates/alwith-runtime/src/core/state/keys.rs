//! The keys of the tables. All come from one counter, so none is used twice and no two kinds share a number.

use serde::{Deserialize, Serialize};

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl From<u64> for $name {
            fn from(number: u64) -> Self {
                Self(number)
            }
        }
    )*};
}

keys! {
    /// Names one process for ever, which an agent's id does not.
    AgentKey;
    /// Names a connection.
    ConnectionKey;
    /// Names a client. It has the number of the client's first connection.
    ClientKey;
    /// Names a conversation.
    ConversationKey;
    /// Names an open request to a module.
    RelayKey;
    /// Names a piece of slow work.
    WorkKey;
}

/// Epoch milliseconds.
pub type Millis = u64;

/// Numbers that only rise, and the copy of the store in which they do.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counters {
    key: u64,
    stamp: Millis,
    /// See [`Config::copy`](crate::core::Config::copy).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<u64>,
}

impl Counters {
    pub fn next_key<Key: From<u64>>(&mut self) -> Key {
        self.key += 1;
        self.key.into()
    }

    /// A time that is close to `now` and later than every stamp before it, so that it can order a list.
    pub fn next_stamp(&mut self, now: Millis) -> Millis {
        self.stamp = now.max(self.stamp + 1);
        self.stamp
    }
}
