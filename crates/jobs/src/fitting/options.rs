//! The options of the iteration and of the inference, and what they come to on a tensor.

use inference::{IntervalKind, Level, Options, Start};
use serde::Serialize;
use tensor_core::Vectors;
use tensor_io::Symmetrize;

use super::{
    estimator::{check_distinct, counted_from_zero},
    source::Subject,
};
use crate::{
    error::Result,
    frame::settings::{require, within},
    starts::{Init, Rows, Shift, check_runs},
};

/// Refining r spikes takes r³ work a step, and their intervals r⁵.
const MAX_RANK: usize = 100;

/// How the iteration runs. Each field has the name and the meaning of its flag, and `None` leaves
/// the choice to the command.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct IterationOptions {
    /// Where runs start.
    pub init: Option<Init>,
    /// The runs made side by side.
    pub starts: Option<usize>,
    /// The most steps of a run.
    pub max_iter: Option<usize>,
    /// The relative residual at which a run has converged; 0 takes exactly `max_iter` plain steps.
    pub tol: Option<f64>,
    /// Whether to shift the step on symmetric data.
    pub shift: Option<Shift>,
    /// Whether to average the tensor over the orderings of its modes.
    pub symmetrize: bool,
    /// Whether the result has every step of every run.
    pub trace: bool,
}

/// What is inferred from the limits. Each field has the name and the meaning of its flag.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct InferenceOptions {
    /// The most spikes to find.
    pub rank: Option<Rank>,
    /// Where the search for all of them gives up.
    pub max_rank: Option<usize>,
    /// The confidence level.
    pub level: Level,
    /// The formulas of the intervals.
    pub interval: Option<IntervalKind>,
    /// The standard deviation of one entry's noise, if it is known.
    pub noise_sd: Option<f64>,
    /// Each vector a for which <a,v> is estimated.
    pub functionals: Option<Rows>,
    /// Each pair of indices for which `v[i] - v[j]` is tested. They count as the tensor's do.
    pub contrast: Vec<[usize; 2]>,
    /// Whether to run the paper's algorithm as written: one run, its noise level, its intervals.
    pub paper: bool,
}

/// How many spikes to find.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Rank {
    /// All that stand above the noise.
    Auto,
    /// No more than this.
    AtMost(usize),
}

/// The options of a fit, checked against its tensor and with their files read.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FitSetup {
    /// The tensor.
    pub subject: Subject,
    /// The options of the search.
    pub options: Options,
    /// Where its runs start, unless they have an `overlap`.
    pub init: Init,
    /// The overlap of each start with the first planted spike, if that is set.
    pub overlap: Option<f64>,
    pub(crate) level: Level,
    pub(crate) functionals: Vectors,
    /// Counted from 0.
    pub(crate) contrasts: Vec<[usize; 2]>,
    pub(crate) trace: bool,
}

impl IterationOptions {
    pub(crate) fn check(&self) -> Result<()> {
        check_runs(self.starts, self.tol)
    }

    pub(crate) fn given_starts(&self) -> Option<&Rows> {
        self.init.as_ref().and_then(Init::given)
    }

    /// Unless the tensor is wanted `as_it_is`, as it is for counted steps, one that the intervals
    /// would not suit is symmetrised.
    pub(crate) fn symmetrizing(&self, as_it_is: bool) -> Symmetrize {
        match self.symmetrize {
            true => Symmetrize::Always,
            false if as_it_is || self.tol == Some(0.0) => Symmetrize::Never,
            false => Symmetrize::Auto,
        }
    }
}

impl InferenceOptions {
    pub(crate) fn check(&self) -> Result<()> {
        within(self.rank.and_then(Rank::limit), 1..=MAX_RANK, "rank")?;
        within(self.max_rank, 1..=MAX_RANK, "max_rank")?;
        let is_positive = self.noise_sd.is_none_or(|sd| sd.is_normal() && sd > 0.0);
        require(is_positive, "noise_sd", "give a positive number")?;
        self.contrast.iter().copied().try_for_each(check_distinct)
    }
}

impl Rank {
    pub(crate) fn limit(self) -> Option<usize> {
        if let Self::AtMost(rank) = self { Some(rank) } else { None }
    }
}

impl FitSetup {
    /// `overlapping` is an overlap and the starts that have it.
    pub(crate) fn new(
        (iteration, inference): (&IterationOptions, &InferenceOptions),
        overlapping: Option<(f64, Vectors)>,
        subject: Subject,
        seed: u64,
    ) -> Result<Self> {
        let (n, base) = (subject.shape.n(), subject.index_base);
        let (defaults, init) = match inference.paper {
            true => (Options::paper(n), Init::Random),
            false => (Options::default(), Init::Unfolding),
        };
        let (init, (overlap, starts)) =
            (iteration.init.clone().unwrap_or(init), overlapping.unzip());
        let start = match (starts, &init) {
            (Some(starts), _) => Start::Given(starts),
            (None, Init::Given(rows)) => Start::Given(rows.read_starts(Some(n), iteration.starts)?),
            (None, Init::Random) => Start::Random,
            (None, Init::Unfolding) => Start::Unfolding,
            (None, Init::Trace) => Start::Trace,
        };
        let options = defaults.with(|options| {
            (options.start, options.seed) = (start, seed);
            (options.max_iterations, options.tolerance) = (iteration.max_iter, iteration.tol);
            options.starts = iteration.starts.unwrap_or(options.starts);
            options.shift = iteration.shift.map_or(options.shift, |shift| shift == Shift::Auto);
            options.rank = inference.rank.map_or(options.rank, Rank::limit);
            options.max_rank = inference.max_rank.unwrap_or(options.max_rank);
            options.noise_sd = inference.noise_sd.or(options.noise_sd);
            options.intervals = inference.interval.unwrap_or(options.intervals);
        })?;
        let from_zero = |&pair: &[usize; 2]| counted_from_zero(pair, n, base);
        let functionals = inference.functionals.as_ref();
        let functionals = functionals.map(|rows| rows.read_nonzero("functionals", Some(n)));
        Ok(Self {
            subject,
            options,
            init,
            overlap,
            level: inference.level,
            functionals: functionals.transpose()?.unwrap_or_default(),
            contrasts: inference.contrast.iter().map(from_zero).collect::<Result<_>>()?,
            trace: iteration.trace,
        })
    }
}
