//! Clients and their connections. A client outlives a connection if it has a secret to come back with.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{AgentKey, ClientKey, ConnectionKey, ConversationKey, Millis, Owner, Table};

/// How long a client that can come back is remembered after it has left.
pub const REMEMBERED: Millis = 60 * 60 * 1000;

/// Who is at the other end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    /// The process that started the runtime.
    Host,
    /// A WebSocket client.
    Web,
    Module,
}

/// What a client may do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grant {
    #[default]
    Full,
    Watch,
    /// It may watch the conversation with this id, which need not exist.
    WatchOne(String),
}

/// A request of a client, which is owed one response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub client: ClientKey,
    pub id: u64,
}

impl Caller {
    /// A request of the conversation layer, which is the client that has no key.
    pub fn layer(id: u64) -> Self {
        Self { client: ClientKey(0), id }
    }

    pub fn is_layer(self) -> bool {
        self.client == ClientKey(0)
    }
}

/// Which conversations a client that uses them wants to hear of.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Interest {
    /// All if `None`.
    pub only: Option<BTreeSet<ConversationKey>>,
    /// Whether it keeps a list of all.
    pub list: bool,
}

/// What an entry is about, and so with what it is shown and erased.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    pub agent: Option<AgentKey>,
    pub session: Option<String>,
    /// Where neither of the others says so.
    pub conversation: Option<ConversationKey>,
}

impl Scope {
    pub fn of(agent: AgentKey, session: Option<&str>) -> Self {
        Self { agent: Some(agent), session: session.map(Into::into), conversation: None }
    }

    pub fn of_conversation(conversation: ConversationKey) -> Self {
        Self { conversation: Some(conversation), ..Self::default() }
    }
}

/// A request that is owed a response.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OpenRequest {
    pub scope: Scope,
    /// How many more have the same id, which a client that never resumes is free to do.
    #[serde(default)]
    pub twins: u32,
    /// For the log.
    #[serde(skip)]
    pub method: Option<&'static str>,
}

/// A party that makes requests, over one connection at a time.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Client {
    /// Its owner id.
    pub name: String,
    /// The hash of the secret with which it can come back.
    pub secret: Option<String>,
    #[serde(default)]
    pub grant: Grant,
    /// The highest request id that took effect.
    pub highest: Option<u64>,
    /// Set once it has called a method for conversations.
    pub interest: Option<Interest>,
    /// When its last connection ended.
    pub left_at: Option<Millis>,
    #[serde(skip)]
    pub connection: Option<ConnectionKey>,
}

/// Connected clients, and those that may come back.
#[derive(Default)]
pub struct Clients {
    pub table: Table<ClientKey, Client>,
    connections: BTreeMap<ConnectionKey, (ClientKey, Peer)>,
}

impl Clients {
    /// Adds a connection, as a new client with the owner id `name`.
    pub fn connect(&mut self, connection: ConnectionKey, name: String, peer: Peer, grant: Grant) {
        let key = ClientKey(connection.0);
        self.table.insert(key, Client { name, grant, connection: Some(connection), ..Client::default() });
        self.connections.insert(connection, (key, peer));
    }

    /// Removes a connection, and gives its client.
    pub fn disconnect(&mut self, connection: ConnectionKey) -> Option<ClientKey> {
        self.connections.remove(&connection).map(|(client, _)| client)
    }

    /// Makes `connection` that of `client`, which can come back with `secret`.
    pub fn reconnect(&mut self, connection: ConnectionKey, key: ClientKey, secret: String) {
        if let Some((client, _)) = self.connections.get_mut(&connection) {
            *client = key;
        }
        if let Some(client) = self.table.edit(&key) {
            client.secret = Some(secret);
            client.connection = Some(connection);
            client.left_at = None;
        }
    }

    /// Notes that a client has no connection any more, and tells whether it can come back.
    pub fn leave(&mut self, key: ClientKey, now: Millis) -> bool {
        let Some(client) = self.table.edit(&key) else { return false };
        client.connection = None;
        client.left_at = Some(now);
        client.secret.is_some()
    }

    pub fn on(&self, connection: ConnectionKey) -> Option<(ClientKey, Peer)> {
        self.connections.get(&connection).copied()
    }

    pub fn connection_of(&self, client: ClientKey) -> Option<ConnectionKey> {
        self.table.get(&client)?.connection
    }

    pub fn count(&self, peer: Peer) -> usize {
        self.connections.values().filter(|(_, other)| *other == peer).count()
    }

    /// The client that can come back with `secret`. Under another grant, the same secret is another client's.
    pub fn returning(&self, secret: &str, grant: &Grant) -> Option<ClientKey> {
        let is_it = |client: &Client| client.secret.as_deref() == Some(secret) && client.grant == *grant;
        self.table.iter().find(|(_, client)| is_it(client)).map(|(key, _)| *key)
    }

    /// Whether a client that has come back is repeating a request that already took effect.
    pub fn is_repeat(&self, Caller { client, id }: Caller) -> bool {
        self.table.get(&client).is_some_and(|client| client.secret.is_some() && Some(id) <= client.highest)
    }

    /// Notes that a request takes effect.
    pub fn note_request(&mut self, Caller { client, id }: Caller) {
        if let Some(client) = self.table.edit(&client) {
            client.highest = client.highest.max(Some(id));
        }
    }

    /// The owner id of `owner`, unless its client is away.
    pub fn name_of(&self, owner: &Owner) -> Option<String> {
        let client = self.table.get(&owner.client).filter(|client| client.connection.is_some())?;
        Some(owner.name_under(&client.name))
    }
}

impl Owner {
    /// Its owner id, given that of its connection.
    pub fn name_under(&self, connection: &str) -> String {
        match &self.label {
            Some(label) => format!("{connection}:{label}"),
            None => connection.to_owned(),
        }
    }
}
