//! The core under random inputs, held to its invariants.
