//! Tensor power iteration, u ← X[u^(k-1)] / |X[u^(k-1)]|, on any [`Operator`](tensor_core::Operator).
//!
//! [`Iteration`] takes a block of starts to their limits, with an optional [`Shift`]. [`Unfolding`]
//! finds good starts, [`Deflated`] takes known spikes out, and [`Refinement`] fits several at once.
//! [`Ascent`] finds the maxima and minima of a symmetric tensor, the weak and flat ones too.
//! Each advances by one pass over the tensor at a time, and can be saved in between.
//!
//! ```
//! use power_iter::{Iteration, Settings};
//! use tensor_core::{Error, Operator, Vectors};
//!
//! /// The tensor of order 3 with these entries on its diagonal.
//! struct Diagonal([f64; 2]);
//!
//! impl Operator for Diagonal {
//!     fn order(&self) -> usize {
//!         3
//!     }
//!
//!     fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
//!         let image = |u: &[f64]| [0, 1].map(|i| self.0[i] * u[i] * u[i]);
//!         *images = Vectors::from_rows(2, vectors.iter().map(image));
//!         Ok(())
//!     }
//! }
//!
//! // The spike with the largest β <u₀,v> wins, not the strongest.
//! let mut iteration = Iteration::new(Settings::default(), &Vectors::from_rows(2, [[0.1, 0.9]]));
//! let run = &iteration.finish(&mut Diagonal([5.0, 2.0]), |_, _| ())?[0];
//! assert!(run.converged() && (run.eigenvalue - 2.0).abs() < 1e-9);
//! # Ok::<(), Error>(())
//! ```

mod ascent;
mod coupling;
mod deflation;
mod iteration;
mod lanczos;
mod limits;
mod matrices;
mod refinement;
mod run;
mod shift;
mod unfolding;

pub use ascent::{Ascent, Continuum, Extremum, Heading, NEARLY_SYMMETRIC};
pub use coupling::Coupling;
pub use deflation::Deflated;
pub use iteration::{Iteration, Settings};
pub use limits::{Limit, choose_sign, distinct_limits};
pub use matrices::{columns, diagonalize};
pub use refinement::Refinement;
pub use run::{Run, Stop};
pub use shift::Shift;
pub use unfolding::{Spectrum, Unfolding, UnfoldingStart, unfolding_start};
