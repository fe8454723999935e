//! A run that is alone in its round shares its first and last passes with the measuring of noise.
//!
//! One vector leaves the arithmetic idle while the memory works, so it rides nearly free.

use power_iter::{Iteration, Run};
use tensor_core::{Error, Residual, Spikes, Tensor, Vectors};

use super::Search;
use crate::Start;

/// The next step is guessed to be as good as so many of the steps so far. Sharing a pass too early
/// costs less than sharing none.
const HOPE: f64 = 1.5;

/// What was left by an iterate, at the strength of the one before it.
pub(super) struct Foreseen {
    strength: f64,
    residual: Residual,
}

impl Foreseen {
    /// The residual of `limit`, if the guess at its strength was as exact as the limit itself.
    pub(super) fn of(self, limit: &Run) -> Option<Residual> {
        let error = (limit.eigenvalue - self.strength).abs();
        (error <= limit.residual * self.strength.abs()).then_some(self.residual)
    }
}

impl Search {
    /// Whether passes may be shared. Counted steps are all plain ones.
    fn may_share(&self) -> bool {
        self.tolerance() > 0.0 && self.needs_residual() && self.found() == 0
    }

    /// The first round's iteration, if it is one run from a given start.
    pub(super) fn lone_iteration(&self) -> Option<Iteration> {
        let Start::Given(starts) = &self.options.start else { return None };
        (starts.count() == 1 && self.may_share())
            .then(|| Iteration::new(self.settings(&self.found), starts))
    }

    /// If the next step of a lone run is likely its last: its image, and what it leaves.
    pub(super) fn foresee(
        &self,
        tensor: &mut Tensor<'_>,
        iteration: &Iteration,
    ) -> Result<Option<(Foreseen, Vectors)>, Error> {
        let [run] = iteration.runs() else { return Ok(None) };
        let next = run.residual.powf(1.0 + HOPE / run.iterations as f64);
        let is_near = run.iterations > 0 && next < self.tolerance();
        if !is_near || !self.may_share() || self.found.spikes.hollow {
            return Ok(None);
        }
        let mut spike = Spikes::none(self.noise.n);
        spike.push(run.eigenvalue, &run.vector);
        let (residual, images) = tensor.residual_and_images(&spike, &spike.vectors)?;
        Ok(Some((Foreseen { strength: run.eigenvalue, residual }, images)))
    }
}
