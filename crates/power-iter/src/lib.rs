//! Tensor power iteration, u ← X[u^(k-1)] / |X[u^(k-1)]|, on any [`Operator`](tensor_core::Operator).
//!
//! [`Iteration`] takes a block of starts to their limits, with an optional [`Shift`] or another
//! [`Rule`]. [`unfold`] and [`trace_start`] find good starts, [`Deflated`] takes known spikes out, and
//! [`Refinement`] fits several at once.
//! [`Ascent`] finds the maxima and minima of a symmetric tensor, the weak and flat ones too.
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
mod iteration;
mod refinement;
mod starts;

pub use ascent::{Ascent, NEARLY_SYMMETRIC};
pub use iteration::{
    Continuum, Deflated, Heading, Iteration, Limit, Rule, Run, Settings, Shift, Stop, Until,
    choose_sign, distinct_limits,
};
pub use refinement::{Coupling, Refinement, columns, diagonalize};
pub use starts::{
    Remainder, Spectrum, Unfolding, follow_trace, outer_eigenpair, trace_start, trace_steps,
    unfold, unfolding_start,
};
