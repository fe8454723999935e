//! What a fit is told: how to search, and what is known of the tensor.

use serde::{Deserialize, Serialize};
use tensor_core::{Error, Precision, Vectors, norm};

use crate::IntervalKind;

/// Where the runs of each round begin.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Start {
    /// At the top eigenvectors of an unfolding, with random vectors beside them.
    Unfolding,
    /// At random vectors alone.
    Random,
    /// At these vectors.
    Given(Vectors),
}

/// How to search for spikes. The defaults need to know nothing of the tensor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The most spikes wanted; `None` for all that stand above the noise.
    pub rank: Option<usize>,
    /// Where the search for all of them gives up.
    pub max_rank: usize,
    /// Where runs begin.
    pub start: Start,
    /// The runs of a round, unless their starts are given.
    pub starts: usize,
    /// The most steps of a run, and of a joint refinement.
    pub max_iterations: usize,
    /// The steps after which a run still below the noise floor is given up; `None` for never.
    pub patience: Option<usize>,
    /// The residual at which a run has converged; `None` for [`default_tolerance`]. With 0 there is
    /// one round of exactly `max_iterations` plain steps.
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
}

impl Options {
    /// The default [`patience`](Self::patience). A start from an unfolding that is going to reach
    /// its spike has done so by then.
    pub const UNFOLDING_PATIENCE: usize = 12;

    /// The paper's algorithm as written, for a tensor of side `n`: one plain run from a random
    /// start, noise of variance 1/n, and the paper's intervals.
    pub fn paper(n: usize) -> Self {
        let plain = power_iter::Settings::default();
        Self {
            rank: Some(1),
            start: Start::Random,
            starts: 1,
            max_iterations: plain.max_iterations,
            patience: None,
            tolerance: Some(plain.tolerance),
            shift: false,
            independent: true,
            noise_sd: Some((n as f64).sqrt().recip()),
            intervals: IntervalKind::Paper,
            ..Self::default()
        }
    }

    /// Fails on a value that no search of a tensor of side `n` could follow.
    pub(crate) fn check(&self, n: usize) -> Result<(), Error> {
        let require = |holds: bool, name, rule: &str| match holds {
            true => Ok(()),
            false => Err(Error::Setting { name, rule: rule.to_owned() }),
        };
        match &self.start {
            Start::Given(starts) => {
                let is_sound = |start: &[f64]| {
                    start.len() == n && norm(start) > 0.0 && norm(start).is_finite()
                };
                let rule = format!("hold one or more vectors of {n} finite entries, not all zero");
                require(!starts.is_empty() && starts.iter().all(is_sound), "start", &rule)
            }
            Start::Unfolding | Start::Random => require(self.starts > 0, "starts", "be at least 1"),
        }?;
        require(self.rank != Some(0), "rank", "be at least 1")?;
        require(self.max_rank > 0, "max_rank", "be at least 1")?;
        let tolerance = self.tolerance.is_none_or(|x| (0.0..1.0).contains(&x));
        require(tolerance, "tolerance", "be at least 0, and below 1")?;
        require(self.noise_sd.is_none_or(|sd| sd >= 0.0), "noise_sd", "not be negative or NaN")
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            rank: None,
            max_rank: 32,
            start: Start::Unfolding,
            starts: 8,
            max_iterations: 1000,
            patience: Some(Self::UNFOLDING_PATIENCE),
            tolerance: None,
            shift: true,
            independent: false,
            noise_sd: None,
            intervals: IntervalKind::Calibrated,
            seed: 0,
        }
    }
}

/// A residual that entries stored in `precision` can always reach.
pub fn default_tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F64 => 1e-8,
        Precision::F32 => 1e-5,
    }
}
