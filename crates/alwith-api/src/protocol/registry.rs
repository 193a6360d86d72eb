//! Installing engines from the ACP registry.

wire_words! {
    /// How an agent is shipped.
    pub enum Distribution {
        /// An archive or a bare executable, for one platform.
        #[default]
        Binary,
        /// An npm package.
        Npx,
        /// A Python package, which uv installs.
        Uvx,
    }

    /// What checks that a download is the one that was published.
    pub enum Checksum {
        /// Nothing: the registry gives no checksum.
        #[default]
        None,
        /// The registry's SHA-256, which the runtime verifies.
        Sha256,
        /// It is left to npm or uv.
        PackageManager,
    }

    /// What an install or an update is doing.
    pub enum InstallStep {
        /// Another change to the same agent has to end first.
        #[default]
        Waiting,
        /// The registry is being read.
        Resolving,
        /// An archive is being downloaded.
        Downloading,
        /// An archive is being unpacked.
        Unpacking,
        /// npm or uv is running.
        Installing,
    }
}

wire_structs! {
    /// Names an agent of the registry.
    pub struct RegistryAgentParams {
        /// Its id in the registry, or the name of its engine.
        pub id: String,
    }

    /// An agent that the registry lists.
    pub struct RegistryAgent {
        /// Its id in the registry.
        pub id: String,
        /// What `launch.engine` takes once it is installed.
        pub engine: String,
        /// Its name, for people.
        pub name: String,
        /// The version that would be installed.
        pub version: String,
        /// What its makers say of it.
        pub description: String,
        /// Its website, or else its repository, if that is an `https` URL.
        pub website: Option<String>,
        /// Its licence.
        pub license: Option<String>,
        /// How it would be installed on the runtime's machine; null if it cannot be.
        pub distribution: Option<Distribution>,
        /// What would check the download; null if it cannot be installed.
        pub checksum: Option<Checksum>,
        /// Why it cannot be installed.
        pub unavailable: Option<String>,
        /// The version that is installed.
        pub installed: Option<String>,
    }

    /// What the registry lists.
    pub struct RegistryListing {
        /// The agents, by id.
        pub agents: Vec<RegistryAgent>,
        /// For each entry that was not understood, which it is and why.
        pub skipped: Vec<String>,
    }

    /// An agent that was installed from the registry.
    pub struct InstalledEngine {
        /// Its id in the registry.
        pub id: String,
        /// What `launch.engine` takes.
        pub engine: String,
        /// Its name, for people.
        pub name: String,
        /// The version that new agents run.
        pub version: String,
        /// How it was installed.
        pub distribution: Distribution,
        /// What checked the download. Tell the user if nothing did.
        pub checksum: Checksum,
    }

    /// How an install or an update has ended.
    pub struct InstallResult {
        /// What is installed now.
        pub installed: InstalledEngine,
        /// False if there was nothing to do.
        pub changed: bool,
        /// The version that was installed before.
        pub previous: Option<String>,
    }
}
