//! The result of a search: its terms, its noise, and how far its intervals can be trusted.

use power_iter::{Run, Stop};
use serde::{Deserialize, Serialize};
use tensor_core::Error;

use super::{Candidate, Observed, Outlier, Search, round::related, test::Judgement};
use crate::{Component, Digging, Frame, IntervalKind, Model, Start, Term};

/// An unfolding or a trace finds nearly every spike that is this many times its threshold.
const UNFOLDING_MARGIN: f64 = 1.5;

/// Why the search for further spikes ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    /// No run reached a further limit above the noise floor, other than the candidates.
    NoiseFloor,
    /// As many spikes were found as [`rank`](crate::Choices::rank) asks for.
    Rank,
    /// [`max_rank`](crate::Choices::max_rank) terms were fitted, and there may be more.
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
    /// What the spikes leave is not independent noise. There are no intervals.
    NotNoise,
    /// More is left than noise, as the search was told to stop or could not look everywhere. The
    /// intervals hold only if that rest is orthogonal to the spikes found.
    MoreLeft,
    /// The noise is no larger than the rounding and the tolerance, so the intervals bound only that.
    Rounding,
}

/// The spikes of a tensor.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The terms that have passed the test, by falling |λ|.
    pub components: Vec<Component>,
    /// Every other distinct limit above the [`floor`](Self::floor), and the best further terms where a
    /// rank asks for more, by falling |λ|.
    pub candidates: Vec<Candidate>,
    /// The cells that were set aside as wild, the largest first.
    pub outliers: Vec<Outlier>,
    /// Every run of every round, also those that failed. Not all keep a [long](tensor_core::is_long) vector.
    pub runs: Vec<Run>,
    /// The standard deviation of one entry's noise: as given, or the root mean square.
    pub noise_sd: f64,
    /// Whether the coordinates were weighted by their noise.
    pub equalised: bool,
    /// What the tensor was taken to be.
    pub model: Model,
    /// The |λ| that noise of that deviation is unlikely to reach. Each term faces a floor of its own.
    pub floor: f64,
    /// Roughly the strongest spike that could be missing; `None` for given starts.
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
    /// The fit of a search that has ended.
    pub(super) fn result(mut self, on: &mut Observed) -> Result<Fit, Error> {
        let (judgement, unit) = (self.judgement(), self.unit());
        let stopped = self.stopped(&judgement);
        let is_noise = self.examination.as_ref().is_none_or(|rest| rest.is_noise());
        let caveat = match is_noise && !self.state.course.as_it_stands {
            _ if judgement.is_exact() => Some(Caveat::Rounding),
            false if self.is_cut_short(stopped) => Some(Caveat::MoreLeft),
            false => Some(Caveat::NotNoise),
            true => None,
        };
        let mut components = self.components(on, caveat)?;
        let beyond_rank =
            components.split_off(components.len().min(self.options.rank.unwrap_or(usize::MAX)));
        let could_miss = self.could_miss(&judgement);

        // From here on, the coordinates are as they were given.
        let plain = self.state.frame.with_scales(None);
        let terms = self.unscaled(&self.state.terms);
        on.data.amend(plain.amendment(self.n()));
        let equalised = self.state.frame.scales.is_some();
        if equalised {
            self.sample_mirrors(on.data)?;
        }
        let residual = if equalised { self.measure(on, &terms)? } else { self.residual.clone() };
        let as_given = self.judge(&terms, &residual);
        let floor = as_given.pooled_floor();
        let candidates =
            self.candidates(on, (&components, beyond_rank), &terms, (floor, stopped))?;

        let mut runs = self.state.runs.clone();
        runs.iter_mut().for_each(|run| run.eigenvalue *= self.info.unit);
        let is_papers = self.options.independent || self.options.intervals == IntervalKind::Paper;
        Ok(Fit {
            components,
            candidates,
            outliers: self.outliers(),
            runs,
            noise_sd: unit * self.noise.entry_sd(as_given.pooled_variance()),
            equalised,
            model: self.model,
            floor: unit * floor,
            could_miss: could_miss.map(|strength| unit * strength.max(floor)),
            stopped,
            caveat,
            intervals_valid: caveat.is_none() && !(is_papers && self.info.structure.symmetric),
        })
    }

    fn stopped(&self, judgement: &Judgement) -> Stopped {
        let is_noise = self.examination.as_ref().is_none_or(|rest| rest.is_noise());
        let floor = judgement.pooled_floor();
        let has_stalled =
            |run: &Run| run.stop == Some(Stop::MaxIter) && self.framed(run).strength.abs() > floor;
        match self.options.rank {
            Some(rank) if rank <= self.confirmed() => Stopped::Rank,
            _ if self.options.counts_steps() && !self.state.terms.is_empty() => Stopped::Steps,
            _ if self.room() == 0 => Stopped::MaxRank,
            // The terms that there was no room for may be what held the floor up.
            _ if self.state.course.digging == Digging::OutOfRoom && !is_noise => Stopped::MaxRank,
            _ if self.last_round().iter().any(has_stalled) => Stopped::Unconverged,
            _ => Stopped::NoiseFloor,
        }
    }

    /// Whether a rest that is not noise may be spikes which this search had no chance to find.
    fn is_cut_short(&self, stopped: Stopped) -> bool {
        self.confirmed() == self.most_terms()
            || matches!(stopped, Stopped::Rank | Stopped::Unconverged)
            || self.options.start != Start::Unfolding
    }

    fn could_miss(&self, judgement: &Judgement) -> Option<f64> {
        let (n, k) = (self.noise.side as f64, self.order() as f64);
        let noise = judgement.image_noise();
        let to_find = match self.options.start {
            Start::Unfolding => {
                UNFOLDING_MARGIN * self.spectrum.map_or(0.0, |spectrum| spectrum.threshold)
            }
            Start::Trace => UNFOLDING_MARGIN * noise * n.powf(k / 4.0 - 0.5),
            Start::Random => noise * n.powf(k / 2.0 - 1.0),
            Start::Given(_) => return None,
        };
        // Below this, the plain step leaves even the spike itself.
        let to_hold = noise * ((k - 1.0).powf(k - 1.0) / (k - 2.0).powf(k - 2.0)).sqrt();
        // A limit that was left in the rest may have drawn the runs away from a weaker one.
        let is_left =
            |term: &Term| !self.state.terms.iter().any(|kept| related(&kept.vector, &term.vector));
        let left = self
            .last_round()
            .iter()
            .map(|run| self.framed(run))
            .filter(is_left)
            .map(|term| term.strength.abs());
        let top = self.spectrum.map_or(0.0, |spectrum| spectrum.strongest);
        let scaled = left.chain([to_find, to_hold, top]).fold(judgement.pooled_floor(), f64::max);
        // A spike on the loudest coordinate is the hardest to see.
        let least =
            self.state.frame.scales.iter().flatten().copied().reduce(f64::min).unwrap_or(1.0);
        // The cells with a repeated index hold about three times their share of a random spike.
        Some(scaled / least.powf(k) / self.model.observed_share().powi(3))
    }

    /// The end of a `run`, as a term of the present frame.
    pub(super) fn framed(&self, run: &Run) -> Term {
        let mut term = Term::of(run);
        Frame::default().convert(
            &self.state.frame,
            self.order(),
            &mut term.strength,
            &mut term.vector,
        );
        term
    }
}
