//! Values as bytes, for files and for other ranks: the only use of bincode.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tensor_core::Communicator;

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("state is plain data")
}

/// A value, and the bytes that follow it. Take text as `&str`: a `String` would be allocated at
/// whatever length the bytes claim.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let config = bincode::config::standard();
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, config).ok()?;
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
