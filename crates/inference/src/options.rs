//! What a fit is told: how to search, and what is known of the tensor.

use std::ops::Deref;

use power_iter::Until;
use serde::Serialize;
use tensor_core::{Error, Precision, Vectors, norm};

use crate::IntervalKind;

/// The most steps of a run, unless another number is asked for.
const MAX_ITERATIONS: usize = 1000;
/// A start from an unfolding that is going to reach its spike has done so in this many steps. Any
/// other iteration that should settle quickly gets as many.
pub(crate) const PATIENCE: usize = 12;
/// How long a random or given start may wander below the noise floor: the paper's budget.
pub(crate) const WANDERING_PATIENCE: usize = 100;
/// A spike's distance from its limit can be a few times its residual, and an image's error a few
/// roundings.
pub(crate) const FEW: f64 = 4.0;

/// Where the runs of each round begin.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Start {
    /// At the top eigenvectors of an unfolding, with random vectors beside them.
    Unfolding,
    /// At the leading vector of the trace, with random vectors beside it.
    Trace,
    /// At random vectors alone.
    Random,
    /// At these vectors.
    Given(Vectors),
}

/// How to search for spikes: [`Choices`] that have been checked. The defaults need to know nothing of
/// the tensor.
///
/// ```
/// let options = inference::Options::default().with(|choices| choices.rank = Some(2))?;
/// assert_eq!(options.rank, Some(2));
/// assert!(options.with(|choices| choices.starts = 0).is_err());
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Options(Choices);

/// The fields of [`Options`], which [`Options::with`] changes.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Choices {
    /// The most spikes wanted; `None` for all that stand above the noise.
    pub rank: Option<usize>,
    /// Where the search for all of them gives up.
    pub max_rank: usize,
    /// Where runs begin.
    pub start: Start,
    /// The runs of a round, unless their starts are given.
    pub starts: usize,
    /// The most steps of a run, and of a joint refinement; `None` for 1000, or the paper's 100.
    pub max_iterations: Option<usize>,
    /// The residual at which a run has converged; `None` for [`default_tolerance`], or the paper's
    /// 1e-6 if that is larger. With 0 there is one round of exactly `max_iterations` plain steps.
    pub tolerance: Option<f64>,
    /// Whether to shift the iteration on a symmetric tensor, and damp it on a deflated one.
    pub shift: bool,
    /// Whether to assume independent noise in every cell, as the paper does, even where the tensor is
    /// symmetric or a hypergraph.
    pub independent: bool,
    /// The standard deviation of one entry's noise; `None` to estimate it.
    pub noise_sd: Option<f64>,
    /// Which formulas give the intervals.
    pub intervals: IntervalKind,
    /// Fixes the random starts.
    pub seed: u64,
    /// Whether the limits that are not chosen are the paper's.
    #[serde(skip)]
    paper: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self(Choices {
            rank: None,
            max_rank: 32,
            start: Start::Unfolding,
            starts: 8,
            max_iterations: None,
            tolerance: None,
            shift: true,
            independent: false,
            noise_sd: None,
            intervals: IntervalKind::Calibrated,
            seed: 0,
            paper: false,
        })
    }
}

impl Deref for Options {
    type Target = Choices;

    fn deref(&self) -> &Choices {
        &self.0
    }
}

impl Options {
    /// The paper's algorithm as written, for a tensor of side `n`: one plain run from a random
    /// start, noise of variance 1/n, and the paper's intervals.
    pub fn paper(n: usize) -> Self {
        Self(Choices {
            rank: Some(1),
            start: Start::Random,
            starts: 1,
            shift: false,
            independent: true,
            noise_sd: Some((n as f64).sqrt().recip()),
            intervals: IntervalKind::Paper,
            paper: true,
            ..Self::default().0
        })
    }

    /// These options after a `change`. Fails on a value that no search could follow.
    pub fn with(mut self, change: impl FnOnce(&mut Choices)) -> Result<Self, Error> {
        change(&mut self.0);
        if let Start::Given(starts) = &self.start {
            check_starts(starts, starts.dim())?;
            self.0.starts = starts.count();
        }
        require(self.starts > 0, "starts", "be at least 1")?;
        require(self.rank != Some(0), "rank", "be at least 1")?;
        require(self.max_rank > 0, "max_rank", "be at least 1")?;
        let tolerance = self.tolerance.is_none_or(|x| (0.0..1.0).contains(&x));
        require(tolerance, "tolerance", "be at least 0, and below 1")?;
        require(self.noise_sd.is_none_or(|sd| sd >= 0.0), "noise_sd", "not be negative or NaN")?;
        Ok(self)
    }

    /// When a run on a tensor in this `precision` ends. A tolerance is raised to what that can reach.
    pub fn until(&self, precision: Precision) -> Until {
        let (steps, least) = match self.paper {
            true => (Until::PAPER.max_iterations(), Until::PAPER.tolerance()),
            false => (MAX_ITERATIONS, 0.0),
        };
        let tolerance = self.tolerance.unwrap_or(default_tolerance(precision).max(least));
        let mut until = Until::new(tolerance, self.max_iterations.unwrap_or(steps));
        if let Until::Converged { tolerance, .. } = &mut until {
            *tolerance = tolerance.max(least_tolerance(precision));
        }
        until
    }

    /// The steps after which a run still below the noise floor is given up; `None` for never. A start
    /// that has to wander may use all of a `max_iterations` that was asked for.
    pub fn patience(&self) -> Option<usize> {
        match self.start {
            _ if self.paper || self.counts_steps() => None,
            Start::Unfolding => Some(PATIENCE),
            Start::Trace | Start::Random | Start::Given(_) => {
                self.max_iterations.is_none().then_some(WANDERING_PATIENCE)
            }
        }
    }

    /// Whether they ask for a number of plain steps, rather than for a limit.
    pub fn counts_steps(&self) -> bool {
        matches!(self.until(Precision::F64), Until::Steps(_))
    }

    /// Whether a fit may look for spikes in a [rough copy](tensor_core::Data::roughness) of the tensor.
    pub fn may_look_roughly(&self) -> bool {
        self.start == Start::Unfolding && self.checks_the_model()
    }

    /// Whether a fit looks for missing and wild cells, uneven noise and structure in the rest. The
    /// paper's model is taken on trust, and counted steps leave no room for a refinement.
    pub(crate) fn checks_the_model(&self) -> bool {
        !self.independent && !self.counts_steps()
    }
}

/// Fails unless `starts` are some directions in `n` dimensions.
pub(crate) fn check_starts(starts: &Vectors, n: usize) -> Result<(), Error> {
    let is_sound = |start: &[f64]| start.len() == n && norm(start) > 0.0 && norm(start).is_finite();
    let rule = format!("hold one or more vectors of {n} finite entries, not all zero");
    require(!starts.is_empty() && starts.iter().all(is_sound), "start", &rule)
}

/// Fails, naming a setting and its `rule`, unless that `holds`.
pub(crate) fn require(holds: bool, name: &'static str, rule: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Setting { name, rule: rule.to_owned() }) }
}

/// A residual is the difference of two images, and can always be brought down to their errors.
pub(crate) fn least_tolerance(precision: Precision) -> f64 {
    2.0 * FEW * precision.epsilon()
}

/// A residual that entries stored in `precision` can always reach.
pub fn default_tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F64 => 1e-8,
        Precision::F32 => 1e-5,
    }
}
