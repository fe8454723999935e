//! Folded tensors, their SIMD contraction, and their split over ranks.

mod columns;
mod communicator;
mod element;
mod error;
mod fold;
mod operator;
mod shape;
mod source;
mod vectors;

pub use columns::{Columns, Indices, Run, orderings};
pub use communicator::{Alone, Communicator, agree, share};
pub use element::{Element, Precision};
pub use error::{Error, Fault, RemoteError};
pub use fold::Folding;
pub use operator::Operator;
pub use shape::{MAX_ORDER, MIN_ORDER, Shape};
pub use source::RowSource;
pub use vectors::{Vectors, add_scaled, dot, norm, normalize, scale};
