//! Tensor PCA by power iteration: the spikes in a noisy tensor, with confidence intervals.
//!
//! ```
//! # let (cells, n) = (vec![1.0; 1000], 10);
//! let array = tpca::Array::new(&cells, &[n, n, n]);
//! let fit = tpca::fit(array, &tpca::Settings::default())?;
//! println!("{:?}", fit.components[0].beta.interval);
//! # Ok::<(), tpca::Error>(())
//! ```
//!
//! There is a function for each command. It takes checked [`Settings`], whose names and defaults are
//! those of the flags, and gives an [`Outcome`], which serialises as the command's JSON and can be
//! [saved](Outcome::save). A [`Job`] does the same across MPI ranks, or under an [`Observer`].
//!
//! The default feature `cli` adds the command line, with its reports and figures.

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod figures;
#[cfg(feature = "cli")]
mod flags;
#[cfg(feature = "cli")]
mod report;

pub use jobs::*;
