//! The one thing that the iteration asks of a tensor.

use crate::{Error, Vectors};

/// The map u ↦ X[u^(k-1)]: a tensor contracted with u in every mode but the first.
pub trait Operator {
    /// The order k of the tensor.
    fn order(&self) -> usize;

    /// Replaces `images` with the image of each vector in `vectors`.
    ///
    /// An operator that works in a basis which it grows as it goes may return images longer than
    /// the vectors. The vectors then count as padded with zeros.
    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error>;
}
