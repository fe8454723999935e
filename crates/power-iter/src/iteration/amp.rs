//! Approximate message passing: the power step, less the echo of the last iterate.
//!
//! Symmetric noise has made uₜ from uₜ₋₁, so it sends part of uₜ back along uₜ₋₁. Without that part,
//! the noise of each step is as if it were fresh:
//!
//! xₜ₊₁ = X[uₜ^(k-1)] - s² <uₜ,uₜ₋₁>^(k-2) uₜ₋₁ / |xₜ|, and uₜ₊₁ = xₜ₊₁ / |xₜ₊₁|.

use tensor_core::{add_scaled, dot, normalize};

/// How the next iterate follows from the image of the last. Both rules have the same fixed points.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Rule {
    /// The paper's (2), with any [`Shift`](crate::Shift) of the settings.
    #[default]
    Power,
    /// Approximate message passing, which is never shifted.
    Amp {
        /// s² = (k - 1) E|Z[u^(k-1)]|² for symmetric noise Z, in the operator's units. That is
        /// (k - 1)/k for the paper's noise, symmetrised. Independent noise has no echo.
        echo: f64,
    },
}

/// The memory of a run of AMP.
#[derive(Debug, Clone)]
pub(super) struct Messages {
    echo: f64,
    /// uₜ₋₁.
    before: Vec<f64>,
    /// |xₜ|.
    length: f64,
}

impl Messages {
    pub(super) fn new(echo: f64) -> Self {
        Self { echo, before: Vec::new(), length: 1.0 }
    }

    /// Replaces `u` with the next iterate.
    pub(super) fn step(&mut self, order: usize, u: &mut Vec<f64>, image: &[f64]) {
        let overlap = dot(u, &self.before);
        let weight = (2..order).fold(self.echo / self.length, |weight, _| weight * overlap);
        let mut next = image.to_vec();
        add_scaled(&mut next, -weight, &self.before);
        self.length = normalize(&mut next);
        self.before = std::mem::replace(u, next);
    }
}
