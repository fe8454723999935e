//! The body of format 2: two MessagePack maps, for the [`Identity`] of the work and for its state.
//! Fields go by name, so a later release can add some.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What tells one piece of work from another.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Identity {
    pub kind: String,
    pub settings: Value,
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("state is plain data")
}
