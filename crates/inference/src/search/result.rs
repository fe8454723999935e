//! The result of a search: its spikes, its noise, and how far its intervals can be trusted.

use std::{cell::LazyCell, ops::Deref};

use itertools::Itertools;
use power_iter::{Run, choose_sign};
use serde::{Deserialize, Serialize};

use super::Search;
use crate::{
    Calibration, Component, IntervalKind, Model, NoiseMoments, Origin, Quantity, Start,
    intervals::{Neighbours, Span, Uncertainty},
};

/// An unfolding whose top eigenvalue is this many times the edge of noise is plainly not of noise.
const PLAIN_EXCESS: f64 = 3.0;
/// An unfolding finds nearly every spike that is this many times its threshold.
const UNFOLDING_MARGIN: f64 = 1.5;

/// Why the search for further spikes ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    /// No run reached a limit above the noise floor.
    NoiseFloor,
    /// As many spikes were found as [`rank`](crate::Choices::rank) asks for.
    Rank,
    /// [`max_rank`](crate::Choices::max_rank) spikes were found, and there may be more.
    MaxRank,
    /// A tolerance of 0 asked for one round of counted steps.
    Steps,
    /// A run stood above the noise floor, but had not converged when its steps ran out.
    Unconverged,
}

/// A reason not to take the intervals at their word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Caveat {
    /// What the spikes leave is plainly not independent noise. There are no intervals.
    NotNoise,
    /// More is left than noise, as the search was told to stop. The intervals hold only if that
    /// rest is orthogonal to the spikes found.
    MoreLeft,
    /// The noise is no larger than the rounding and the tolerance, so the intervals bound only that.
    Rounding,
}

/// The spikes of a tensor.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The spikes, by falling |λ|.
    pub components: Vec<Component>,
    /// Every run of every round, also those that failed.
    pub runs: Vec<Run>,
    /// The standard deviation of one entry's noise: as given, or the root mean square.
    pub noise_sd: f64,
    /// What the tensor was taken to be.
    pub model: Model,
    /// The |λ| that a further spike would have had to exceed.
    pub floor: f64,
    /// Roughly the strongest spike that the starts could have missed; `None` for given starts.
    pub could_miss: Option<f64>,
    /// Why the search ended.
    pub stopped: Stopped,
    /// Why the intervals may not cover, if there is a reason.
    pub caveat: Option<Caveat>,
    /// Whether the intervals can be taken at their word: there is no caveat, and neither the paper's
    /// formulas nor its independent noise were assumed of a symmetric tensor.
    pub intervals_valid: bool,
}

impl Search<'_> {
    /// The fit of a search that has `stopped`.
    pub(super) fn result(&self, stopped: Stopped) -> Fit {
        let (caveat, unit) = (self.caveat(stopped), self.info.unit);
        let assumes_paper =
            self.options.intervals == IntervalKind::Paper || self.options.independent;
        let misapplied = assumes_paper && self.info.structure.symmetric;
        let with_intervals = caveat != Some(Caveat::NotNoise);
        let size = |term: usize| self.found.spikes.strengths[term].abs();
        let span = LazyCell::new(|| Span::new(&self.found.spikes, self.noise.order));
        let components = (0..self.found.count())
            .sorted_by(|&a, &b| size(b).total_cmp(&size(a)))
            .take(self.options.rank.unwrap_or(usize::MAX))
            .map(|term| self.component(term, &span, with_intervals))
            .collect();
        let more = self.options.rank.is_some_and(|rank| rank <= self.found.count());

        let mut runs = self.runs.clone();
        runs.iter_mut().for_each(|run| run.eigenvalue *= unit);
        Fit {
            components,
            runs,
            noise_sd: unit * self.noise.entry_sd(self.found.pooled_variance(&self.noise)),
            model: self.model,
            floor: unit * self.pooled_floor(),
            could_miss: self.could_miss().map(|strength| unit * strength),
            stopped: if more { Stopped::Rank } else { stopped },
            caveat,
            intervals_valid: caveat.is_none() && !misapplied,
        }
    }

    /// Why the intervals of a search that has `stopped` may not cover.
    fn caveat(&self, stopped: Stopped) -> Option<Caveat> {
        let structured = self.excess() > PLAIN_EXCESS && !self.is_exact();
        match structured {
            _ if self.found.origin == Origin::Greedy => Some(Caveat::NotNoise),
            true if stopped == Stopped::NoiseFloor => Some(Caveat::NotNoise),
            true => Some(Caveat::MoreLeft),
            false if self.is_exact() => Some(Caveat::Rounding),
            false => matches!(stopped, Stopped::MaxRank | Stopped::Unconverged)
                .then_some(Caveat::MoreLeft),
        }
    }

    /// How far the last unfolding stood above what noise gives. Noise that is gathered where the
    /// spikes lie, as in a hypergraph's communities, has fewer columns to average over.
    fn excess(&self) -> f64 {
        let pooled = self.noise.n as f64 * self.found.pooled_variance(&self.noise);
        let local = |term| self.found.variances(term, &self.noise).iter().sum::<f64>();
        let gathered = (0..self.found.count()).map(|term| local(term) / pooled).fold(1.0, f64::max);
        self.found.spectrum.map_or(0.0, |spectrum| spectrum.excess / gathered.sqrt())
    }

    /// Whether the numerical error of a strength rivals its standard error.
    fn is_exact(&self) -> bool {
        self.found.pooled_variance(&self.noise).sqrt()
            < self.found.error(self.info.precision.epsilon())
    }

    fn could_miss(&self) -> Option<f64> {
        let (n, k) = (self.noise.n as f64, self.noise.order as f64);
        let noise = (n * self.found.pooled_variance(&self.noise)).sqrt();
        let to_find = match self.options.start {
            Start::Unfolding => UNFOLDING_MARGIN * self.found.spectrum?.threshold,
            Start::Random => noise * n.powf(k / 2.0 - 1.0),
            Start::Given(_) => return None,
        };
        // Below this, the plain step leaves even the spike itself.
        let to_hold = noise * ((k - 1.0).powf(k - 1.0) / (k - 2.0).powf(k - 2.0)).sqrt();
        Some(to_find.max(to_hold).max(self.pooled_floor()))
    }

    fn component<'a>(
        &self,
        term: usize,
        span: &impl Deref<Target = Span<'a>>,
        with_intervals: bool,
    ) -> Component {
        let (found, order, symmetric) = (&self.found, self.noise.order, self.noise.is_symmetric());
        let (mut eigenvalue, mut vector) =
            (found.spikes.strengths[term], found.spikes.vectors[term].to_vec());
        choose_sign(order, &mut eigenvalue, &mut vector);

        // Missing cells were filled from the fit, so only the others pull it back: the same noise
        // moves it further.
        let observed = found.observed(term, &self.noise);
        let mut variances = found.variances(term, &self.noise);
        let missing = if self.noise.is_known() { observed } else { observed.powi(2) };
        tensor_core::scale(&mut variances, missing.recip());
        let noise = NoiseMoments::of(&variances, &vector, self.noise.symmetry);

        let calibration = Calibration::new(self.options.intervals, order, eigenvalue, noise);
        let uncertainty = calibration.filter(|_| with_intervals).map(|calibration| Uncertainty {
            calibration,
            variances,
            neighbours: match order {
                _ if self.found.count() == 1 => Some(Neighbours::none(vector.len())),
                2 => Some(Neighbours::in_matrix(&found.spikes, term, noise.along)),
                _ => span.neighbours(symmetric, term, noise.along),
            },
            numerical: found.errors[term]
                + found.rounding(self.info.precision.epsilon()) / eigenvalue.abs(),
        });
        let uncalibrated = Quantity { value: eigenvalue, se: None };
        let strength =
            uncertainty.as_ref().map_or(uncalibrated, |known| known.strength(eigenvalue));
        Component {
            eigenvalue: self.info.unit * eigenvalue,
            vector,
            iterations: found.iterations[term],
            floor: self.info.unit * found.floor(term, &self.noise) / observed,
            strength: strength.times(self.info.unit),
            uncertainty,
        }
    }
}
