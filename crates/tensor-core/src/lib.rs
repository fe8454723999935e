//! What a tensor is to the rest of tpca, and its storages over ranks.
//!
//! An [`Operator`] contracts a tensor with blocks of [`Vectors`], which is all that the iteration
//! needs. [`Data`] adds the few passes that a fit needs, and [`Distributed`] sums them over the ranks
//! of a [`Communicator`]. Every random number comes from a [`Key`].
//!
//! [`Tensor`] is the dense storage. X[u^(k-1)] depends only on the sums of X[i, …] over the orderings
//! of the last k - 1 indices, so it stores only those: an n × M matrix with M = C(n+k-2, k-1), about
//! 1/(k-1)! of the cells. It takes them from a [`RowSource`], and streams what its [`Storage`] has no
//! room for. [`SparseTensor`] keeps only those sums that are not zero, from an [`EntrySource`].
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

mod data;
mod distributed;
mod element;
mod error;
mod fibres;
mod folded;
mod missing;
mod operator;
mod random;
mod rest;
mod shape;
mod sparse;
mod spikes;
mod tuples;
mod vectors;

pub use data::{Amendment, Data, Info, Residual, Structure};
pub use distributed::{Alone, Communicator, Distributed, Timings, agree, share};
pub use element::{Element, Entries, Precision};
pub use error::{Error, Fault, RemoteError};
pub use fibres::{Batch, FibrePass, Fibres, Lines};
pub use folded::{
    Folded, Tensor,
    index::{ColumnRun, Columns, Indices, factorial, orderings},
    kernels::{Instructions, prefetch_line},
    loading::{
        ColumnBlock, Folding, RowSource, add_or_assign, is_symmetric, is_symmetric_within,
        merge_transposed,
    },
    streaming::{Layout, Storage, claim_space},
};
pub use missing::Missing;
pub use operator::Operator;
pub use random::{Key, Purpose, Stream, unit_vector};
pub use rest::{Contraction, Examined, Probes, Rest};
pub use shape::{MAX_ORDER, MIN_ORDER, Shape};
pub use sparse::{EntrySource, Sparse, SparseTensor};
pub use spikes::Spikes;
pub use tuples::tuple_sums;
pub use vectors::{
    LONG, Vectors, add_scaled, dot, find_largest, is_long, largest_magnitude, multiply, norm,
    normalize, orthogonalize, scale,
};
