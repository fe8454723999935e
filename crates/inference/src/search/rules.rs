//! What a search decides: when to give a run up, which spikes to keep, and why to end. Each rule is
//! one function, and none makes a pass.

use power_iter::{Refinement, Run, Settings, Stop, Until};
use tensor_core::{Missing, Spikes};

use super::{Search, Stopped, Terms, candidates::related};
use crate::{Choices, Origin, SpikeSet, Start, noise::NoiseModel};

/// A spike's distance from its limit can be a few times its residual.
const NUMERICAL_MARGIN: f64 = 4.0;
/// The steps of a refinement before its strengths are trusted enough to drop a spike.
const SETTLING_STEPS: usize = 5;

/// What becomes of some spikes, once what they leave has been measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// All stand above the noise.
    Stand,
    /// Some do not, but may once further spikes are found.
    Wait,
    /// The spike with this number must go.
    Drop(usize),
}

impl Search<'_> {
    /// Whether a run may take another step, in a round that stands at `runs`.
    pub(super) fn patience_with(&self, runs: &[Run]) -> impl Fn(&Run) -> bool + use<> {
        let (floor, patience) = (self.pooled_floor(), self.options.patience());
        let is_high = move |run: &Run| run.eigenvalue.abs() > floor;
        let limits: Vec<Run> =
            runs.iter().filter(|run| run.converged() && is_high(run)).cloned().collect();
        let lead = limits.iter().map(|run| run.iterations).min();
        move |run| match (patience, lead) {
            (None, _) => true,
            (Some(patience), None) => is_high(run) || run.iterations < patience,
            // There will be another round, so waiting long for a straggler gains nothing.
            (Some(patience), Some(lead)) => {
                let is_new = !limits.iter().any(|limit| related(&limit.vector, &run.vector));
                is_high(run) && is_new && run.iterations < lead + patience
            }
        }
    }

    /// A first spike is a limit of the tensor itself, unless cells are missing or it has just lost a
    /// companion. Counted steps are all that is asked for, and a refinement that failed stays so.
    pub(super) fn needs_refinement(&self, set: &SpikeSet) -> bool {
        match set.origin {
            _ if matches!(self.until, Until::Steps(_)) => false,
            Origin::Single => set.count() > 1 || self.model.missing != Missing::None,
            Origin::Joint => true,
            Origin::Greedy => false,
        }
    }

    /// A term that only mended another's error fades away in a `refinement`, and would never converge.
    pub(super) fn faded(&self, set: &SpikeSet, refinement: &Refinement) -> Option<usize> {
        if refinement.iterations() < SETTLING_STEPS {
            return None;
        }
        let left = self.energy - refinement.explained();
        let noise = match set.provisional {
            true => 0.0,
            false => self.noise_beside(&set.spikes).pooled_floor(left, set.count()),
        };
        self.weakest(set, |_| noise.max(set.rounding(self.info.precision.epsilon())))
    }

    /// Whether all of `terms` stand above what they leave.
    pub(super) fn verdict(&self, terms: &Terms) -> Verdict {
        let is_joint = terms.count() > 1 && terms.origin == Origin::Joint;
        let numerical = if is_joint { self.numerical_floor(terms) } else { 0.0 };
        if let Some(term) = self.weakest(terms, |_| numerical) {
            return Verdict::Drop(term);
        }
        let noise = self.noise_beside(&terms.spikes);
        match self.weakest(terms, |term| terms.floor(term, &noise)) {
            None => Verdict::Stand,
            Some(_) if terms.provisional => Verdict::Wait,
            Some(term) => Verdict::Drop(term),
        }
    }

    /// The term furthest below its floor, if any is.
    fn weakest(&self, set: &SpikeSet, floor: impl Fn(usize) -> f64) -> Option<usize> {
        let heights =
            (0..set.count()).map(|term| (term, set.evidence(term, &self.noise) / floor(term)));
        let below = heights.filter(|(_, height)| *height <= 1.0 || height.is_nan());
        below.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(term, _)| term)
    }

    /// Why the search ends, if no more spikes are wanted.
    pub(super) fn ending_for_lack_of_room(&self) -> Option<Stopped> {
        let asked = self.options.rank.is_some_and(|rank| rank <= self.found.count());
        (self.room(false) == 0).then_some(if asked { Stopped::Rank } else { Stopped::MaxRank })
    }

    /// Why it ends, if these `runs` of a round add nothing.
    pub(super) fn ending_of(&self, runs: &[Run]) -> Stopped {
        let floor = self.pooled_floor();
        let stalled = |run: &Run| run.stop == Some(Stop::MaxIter) && run.eigenvalue.abs() > floor;
        if runs.iter().any(stalled) { Stopped::Unconverged } else { Stopped::NoiseFloor }
    }

    /// Why it ends, if the provisional spikes are given up. Those that there was no room for may be
    /// what held the floor up.
    pub(super) fn ending_without_provisional(&self) -> Stopped {
        if self.room(true) == 0 { Stopped::MaxRank } else { Stopped::NoiseFloor }
    }

    /// How many more spikes to look for. Only the others can confirm a `provisional` one.
    pub(super) fn room(&self, provisional: bool) -> usize {
        let Choices { rank, max_rank, ref start, .. } = **self.options;
        // The intervals of a matrix's spike depend on all the others, asked for or not.
        let needs_all = self.noise.order == 2 && *start == Start::Unfolding
            || provisional
            || self.confirmed.is_some();
        let at_least = if needs_all { max_rank } else { 0 };
        rank.map_or(max_rank, |rank| rank.max(at_least)).saturating_sub(self.found.count())
    }

    /// The |λ| that a further spike would have to exceed.
    pub(super) fn pooled_floor(&self) -> f64 {
        let noise = self.noise.pooled_floor(self.found.residual.energy(), self.found.count());
        noise.max(self.numerical_floor(&self.found))
    }

    /// The |λ| of the false spikes that the numerical error of `set` could leave, once in each mode.
    pub(super) fn numerical_floor(&self, set: &SpikeSet) -> f64 {
        NUMERICAL_MARGIN * self.noise.order as f64 * set.error(self.info.precision.epsilon())
    }

    /// The noise in what `spikes` leave.
    pub(super) fn noise_beside(&self, spikes: &Spikes) -> NoiseModel {
        let mut noise = self.noise.clone();
        if !noise.structure.symmetric {
            noise.symmetry = self.mirrors.correlation(spikes, noise.missing, noise.order);
        }
        noise
    }

    /// Noise that is nearly symmetric will do for a Gram matrix, but not for Lanczos on a matrix itself.
    pub(super) fn unfolds_as_symmetric(&self) -> bool {
        self.model.structure.symmetric || self.noise.is_symmetric() && self.noise.order > 2
    }

    /// The settings of an iteration from whose images `set` is taken out.
    pub(super) fn settings(&self, set: &SpikeSet) -> Settings {
        Settings {
            until: self.until,
            resolution: set.rounding(self.info.precision.epsilon()),
            shift: if self.found.count() > 0 {
                self.model.deflated_shift
            } else {
                self.model.shift
            },
        }
    }
}
