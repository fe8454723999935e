//! Runs tensor PCA across the ranks of an MPI job. This is the only crate that links MPI.
//!
//! [`MpiRanks`] makes a [`tensor_core::Communicator`] of any MPI communicator, and
//! [`abort_on_panic`] keeps a panic on one rank from hanging the rest. Without its default feature
//! `cli`, which builds `tpca-dist`, the crate does not depend on the command line.
//!
//! ```
//! use mpirun_driver::{MpiRanks, mpi};
//! use tensor_core::Communicator;
//!
//! let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
//! let ranks = MpiRanks::new(&universe.world());
//! let mut ones = [1.0];
//! ranks.sum(&mut ones);
//! assert_eq!(ones[0], ranks.size() as f64);
//! ```

mod abort;
mod ranks;

pub use abort::abort_on_panic;
/// The version of the `mpi` crate that [`MpiRanks`] takes.
pub use mpi;
pub use ranks::MpiRanks;
