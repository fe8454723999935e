//! Folded tensors, their SIMD contraction, and their split over ranks.
//!
//! X[u^(k-1)] depends only on the sums of X[i, …] over the orderings of the last k - 1 indices. A
//! [`Tensor`] stores only those sums: an n × M matrix with M = C(n+k-2, k-1), about 1/(k-1)! of the
//! cells. It takes them from a [`RowSource`], shares its rows among the ranks of a [`Communicator`],
//! streams what its [`Storage`] has no room for, and is an [`Operator`] on blocks of [`Vectors`].
//!
//! ```
//! use std::ops::Range;
//! use tensor_core::{Alone, Columns, Element, Error, Operator, RowSource, Shape, Storage, Tensor, Vectors};
//!
//! /// The tensor with 1 in every cell: a folded entry counts the cells that it sums.
//! struct Ones(Shape);
//!
//! impl RowSource for Ones {
//!     fn shape(&self) -> Shape {
//!         self.0
//!     }
//!
//!     fn fill<T: Element>(&self, _: Range<usize>, scale: f64, out: &mut [T]) -> Result<f64, Error> {
//!         let mut cells = vec![0.0; self.0.stride()];
//!         Columns::new(self.0).fill_orderings(0, &mut cells);
//!         out.iter_mut().zip(cells.iter().cycle()).for_each(|(x, c)| *x = T::from_f64(scale * c));
//!         Ok(1.0)
//!     }
//! }
//!
//! let mut tensor = Tensor::load(Ones(Shape::new(3, 4)?), &Storage::default(), &Alone)?;
//! let mut images = Vectors::default();
//! tensor.apply(&Vectors::from_rows(3, [[1.0, 2.0, 7.0]]), &mut images)?;
//! assert_eq!(images[0], [1000.0; 3]);
//! # Ok::<(), Error>(())
//! ```

mod columns;
mod communicator;
mod contraction;
mod curl;
mod element;
mod error;
mod fold;
mod gram;
mod insertion;
mod kernel;
mod layout;
mod leftover;
mod lines;
mod memory;
mod monomials;
mod operator;
mod ranges;
mod residual;
mod rows;
mod shape;
mod simd;
mod source;
mod spikes;
mod strip;
mod tensor;
mod triangle;
mod vectors;

pub use columns::{Columns, Indices, Run, factorial, orderings};
pub use communicator::{Alone, Communicator, agree, share};
pub use element::{Element, Precision};
pub use error::{Error, Fault, RemoteError};
pub use fold::{Folding, take_in};
pub use layout::{Layout, Storage};
pub use memory::claim_space;
use monomials::Monomials;
pub use operator::Operator;
pub use residual::Residual;
pub use shape::{MAX_ORDER, MIN_ORDER, Shape};
pub use simd::Instructions;
pub use source::{RowSource, Structure};
pub use spikes::Spikes;
pub use strip::Strip;
pub use tensor::{Tensor, Timings};
pub use vectors::{
    Vectors, add_scaled, dot, find_largest, largest_magnitude, norm, normalize, orthogonalize,
    scale,
};
