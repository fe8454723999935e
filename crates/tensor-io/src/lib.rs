//! The files that users bring: tensors and vectors from NumPy, FROSTT, Tensor Toolbox and Matrix
//! Market, lists of edges, and tables of samples.
//!
//! An [`Input`] is a file, or an array in memory, as a source of folded rows. Opening it checks the
//! header and finds its [`Symmetry`]; the cells are read in chunks when rows are asked for.
//! [`read_vectors`] reads starts and functionals; [`write_vectors`] and [`write_tensor`] write .npy.
//! An [`EdgeList`] is a hypergraph or a set of documents, and a [`DataTable`] a table of samples.
//!
//! ```
//! use tensor_core::{RowSource, Shape};
//! use tensor_io::{Input, Symmetrize, Symmetry};
//!
//! let cells = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
//! let input = Input::from_slice(&cells, Shape::new(2, 3)?, Symmetrize::Auto)?;
//! assert_eq!(input.symmetry(), Symmetry::None);
//!
//! let mut row = vec![0.0f64; input.shape().stride()];
//! input.fill(1..2, 1.0, &mut row)?;
//! assert_eq!(row[..3], [5.0, 6.0 + 7.0, 8.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod coordinates;
mod dense;
mod disk;
mod edges;
mod error;
mod format;
mod input;
mod numpy;
mod stop;
mod symmetry;
mod tables;
mod text;
mod vectors;

pub use coordinates::{CellList, ListProblem};
pub use disk::sync_folder_of;
pub use edges::{EdgeFormat, EdgeList, EdgeProblem, Names};
pub use error::{Cause, Error, LineProblem};
pub use input::{Input, Options};
pub use numpy::write::{Slab, write_empty_rows, write_tensor, write_vectors};
pub use symmetry::{Symmetrize, Symmetry};
pub use tables::{DataTable, TableProblem};
pub use text::fields::Separator;
pub use vectors::read_vectors;
