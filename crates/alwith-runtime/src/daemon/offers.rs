//! Shows the core the engines on offer.

use crate::config::offer::Offer;
use crate::core::EngineNames;

impl EngineNames for Offer {
    fn all(&self) -> Vec<String> {
        self.names()
    }

    fn version_to_offer(&self, name: &str) -> Result<u8, String> {
        self.acp_version(name).ok_or_else(|| self.unknown(name))
    }
}
