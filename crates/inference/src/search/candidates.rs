//! Which limits of a round are worth a joint refinement.

use power_iter::{Run, Settings, Stop};
use tensor_core::dot;

use super::Search;
use crate::{Start, default_tolerance};

/// Vectors that overlap more than this may belong to one spike, or to one that hides two.
const RELATED: f64 = 0.3;
/// A run converges in this few steps only where λ is several times the true noise.
const SHARP_STEPS: usize = 12;

impl Search {
    /// Whether a limit behaves as one far above the noise does, whatever the floor says.
    pub(super) fn is_sharp(&self, run: &Run) -> bool {
        let may_go_on = !self.noise.is_known()
            && self.tolerance() > 0.0
            && !matches!(self.options.start, Start::Given(_));
        let stands_out = match self.unfolded.and_then(|spectrum| spectrum.bulk) {
            Some(bulk) => run.eigenvalue.abs() > bulk,
            None => {
                run.iterations <= SHARP_STEPS
                    && self.tolerance() <= default_tolerance(self.precision)
            }
        };
        may_go_on && stands_out && run.eigenvalue.abs() > self.ghost_floor(&self.found)
    }

    /// The distinct limits of a round that would stand above the noise if all of them were spikes;
    /// or else those that are sharp.
    pub(super) fn candidates<'r>(&self, runs: &'r [Run]) -> Vec<&'r Run> {
        let loosest = default_tolerance(self.precision).max(Settings::default().tolerance);
        let at_limit = |run: &&Run| {
            run.converged()
                || self.tolerance() == 0.0
                    && run.stop == Some(Stop::MaxIter)
                    && run.residual < loosest
        };
        let mut limits: Vec<&Run> = runs.iter().filter(at_limit).collect();
        limits.sort_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()));
        let mut distinct: Vec<&Run> = Vec::new();
        // Of limits that are related, even through an old spike, all but one wait for a later
        // round: given more terms than it needs, a refinement would use them all.
        for run in limits {
            let old = self.found.spikes.vectors.iter().filter(|old| related(old, &run.vector));
            let mut family = old.chain([&run.vector[..]]);
            if !family.any(|u| distinct.iter().any(|other| related(u, &other.vector))) {
                distinct.push(run);
            }
        }
        let mut sharp: Vec<&Run> =
            distinct.iter().copied().filter(|run| self.is_sharp(run)).collect();
        sharp.truncate(self.room(true));
        distinct.truncate(self.room(false));
        while let Some(weakest) = distinct.last() {
            let explained: f64 = distinct.iter().map(|run| run.eigenvalue.powi(2)).sum();
            let left = self.found.residual.energy() - explained;
            let mut spikes = self.found.spikes.clone();
            distinct.iter().for_each(|run| spikes.push(run.eigenvalue, &run.vector));
            let floor = self.noise_beside(&spikes).pooled_floor(left, spikes.count());
            if weakest.eigenvalue.abs() > floor.max(self.ghost_floor(&self.found)) {
                break;
            }
            distinct.pop();
        }
        if distinct.is_empty() { sharp } else { distinct }
    }
}

pub(super) fn related(a: &[f64], b: &[f64]) -> bool {
    dot(a, b).abs() > RELATED
}
