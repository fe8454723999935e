//! Folded tensors, their SIMD contraction, and their split over ranks.

mod columns;
mod communicator;
mod contraction;
mod element;
mod error;
mod fold;
mod gram;
mod kernel;
mod layout;
mod memory;
mod monomials;
mod operator;
mod residual;
mod rows;
mod shape;
mod simd;
mod source;
mod spikes;
mod tensor;
mod vectors;

pub use columns::{Columns, Indices, Run, orderings};
pub use communicator::{Alone, Communicator, agree, share};
pub use element::{Element, Precision};
pub use error::{Error, Fault, RemoteError};
pub use fold::Folding;
pub use layout::{Layout, Storage};
pub use monomials::Monomials;
pub use operator::Operator;
pub use residual::Residual;
pub use shape::{MAX_ORDER, MIN_ORDER, Shape};
pub use simd::Instructions;
pub use source::RowSource;
pub use spikes::Spikes;
pub use tensor::{Tensor, Timings};
pub use vectors::{Vectors, add_scaled, dot, norm, normalize, scale};
