//! The spiked tensor model, drawn whole or simulated without a tensor.

mod key;

pub use key::{Key, Purpose, Stream};
