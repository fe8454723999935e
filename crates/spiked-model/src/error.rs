//! Why a model cannot be planted.

use tensor_core::Shape;

/// A model that cannot be planted.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// There is not one strength for each spike.
    #[error("there are {spikes} spikes but {strengths} strengths: give one strength for each")]
    Count {
        /// The number of spikes.
        spikes: usize,
        /// The number of strengths.
        strengths: usize,
    },
    /// The spikes do not have n entries.
    #[error("the spikes have {found} entries each, but n is {n}")]
    Length {
        /// The side of the tensor.
        n: usize,
        /// The length of the spikes.
        found: usize,
    },
    /// A strength is NaN or infinite.
    #[error("a strength must be a finite number, not {0}")]
    Strength(f64),
    /// The spike with this number has no direction.
    #[error("spike {0} (counting from 0) is zero or not finite, so it has no direction")]
    Direction(usize),
    /// There are more random spikes than dimensions.
    #[error("{spikes} random spikes do not fit in {n} dimensions: raise n")]
    Crowded {
        /// The number of spikes.
        spikes: usize,
        /// The side of the tensor.
        n: usize,
    },
    /// No distinct unit vectors have that inner product.
    #[error("the overlap of any two of {spikes} spikes must lie above {least:.3} and below 1")]
    Overlap {
        /// The number of spikes.
        spikes: usize,
        /// The bound below.
        least: f64,
    },
    /// An overlap was asked of one spike.
    #[error("one spike has nothing to overlap: give two strengths or more")]
    Lone,
    /// A law was asked of spikes that are not drawn.
    #[error("it is for random spikes, and these are given")]
    Given,
    /// There is no such [`NoiseLaw`](crate::NoiseLaw).
    #[error("give gaussian, signs, or t:DF with more than 2 degrees of freedom, such as t:5")]
    NoiseLaw,
    /// There is no such [`SignalLaw`](crate::SignalLaw).
    #[error("give sphere, signs, or sparse:SHARE with a share above 0 and up to 1")]
    SignalLaw,
    /// The shape is not [`foldable`](Shape::foldable).
    #[error("a tensor with n = {} and k = {} has too many entries to be drawn", .0.n(), .0.order())]
    TooLarge(Shape),
}
