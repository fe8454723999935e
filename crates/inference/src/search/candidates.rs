//! Which limits of a round are worth a joint refinement.

use power_iter::{Run, Stop, Until};
use tensor_core::dot;

use super::Search;
use crate::{SpikeSet, Start, default_tolerance};

/// Vectors that overlap more than this may belong to one spike, or to one that hides two.
const RELATED: f64 = 0.3;
/// A run converges in this few steps only where λ is several times the true noise.
const SHARP_STEPS: usize = 12;

impl Search<'_> {
    /// The spikes found, and with them the candidates among the `runs` of a round, if there are any.
    pub(super) fn proposal(&self, runs: &[Run]) -> Option<SpikeSet> {
        let candidates = self.candidates(runs);
        let provisional = candidates.iter().all(|run| self.is_sharp(run));
        let mut set = SpikeSet { provisional, ..self.found.set.clone() };
        candidates.iter().for_each(|run| set.push(run));
        (!candidates.is_empty()).then_some(set)
    }

    /// Whether what follows from these `runs` rests on the spectrum of their round: a matrix's limits are
    /// held against its bulk, and the last round's shows whether the rest is noise.
    pub(super) fn needs_spectrum(&self, runs: &[Run]) -> bool {
        self.model.is_symmetric_matrix() || self.candidates(runs).is_empty()
    }

    /// Whether a limit behaves as one far above the noise does, whatever the floor says.
    fn is_sharp(&self, run: &Run) -> bool {
        let Until::Converged { tolerance, .. } = self.until else { return false };
        let may_go_on = !self.noise.is_known() && !matches!(self.options.start, Start::Given(_));
        let stands_out = match self.found.spectrum.and_then(|spectrum| spectrum.bulk) {
            Some(bulk) => run.eigenvalue.abs() > bulk,
            None => {
                run.iterations <= SHARP_STEPS && tolerance <= default_tolerance(self.info.precision)
            }
        };
        may_go_on && stands_out && run.eigenvalue.abs() > self.numerical_floor(&self.found)
    }

    /// The distinct limits of a round that would stand above the noise if all of them were spikes;
    /// or else those that are sharp.
    fn candidates<'r>(&self, runs: &'r [Run]) -> Vec<&'r Run> {
        let loosest = default_tolerance(self.info.precision).max(Until::PAPER.tolerance());
        let at_limit = |run: &&Run| {
            run.converged()
                || matches!(self.until, Until::Steps(_))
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
            if weakest.eigenvalue.abs() > floor.max(self.numerical_floor(&self.found)) {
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
