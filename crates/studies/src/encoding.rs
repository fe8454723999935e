//! Values as bytes, for files and for other ranks: the only use of bincode.

use serde::{Serialize, de::DeserializeOwned};
use tensor_core::Communicator;

/// Far above any state that is saved.
pub(crate) const MAX_BYTES: usize = 1 << 30;

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("state is plain data")
}

/// A value, and the bytes that follow it.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<(T, &[u8])> {
    let config = bincode::config::standard().with_limit::<MAX_BYTES>();
    let (value, length) = bincode::serde::decode_from_slice(bytes, config).ok()?;
    Some((value, &bytes[length..]))
}

/// Collective: every rank's value, in the order of the ranks.
pub(crate) fn gather<T: Serialize + DeserializeOwned>(
    ranks: &dyn Communicator,
    value: &T,
) -> Vec<T> {
    let messages = ranks.gather(&encode(value));
    messages.iter().map(|bytes| decode(bytes).expect("ranks run the same program").0).collect()
}
