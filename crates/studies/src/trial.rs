//! What became of one trial.

pub(crate) mod engine;
mod recorder;
pub(crate) mod tally;

use power_iter::Stop;
use serde::{Deserialize, Serialize};

/// A trial recovers its nearest spike when |<u,v>| is at least this.
const RECOVERY: f64 = 0.5;

/// The best run of one trial. Overlaps are signed, and there is one for each spike.
// Checkpoints hold it by the names of its fields, so a new one needs a serde default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Its number in its cell, from 0.
    pub number: u64,
    /// The nearest spike: that with the largest |<u,v>|.
    pub spike: usize,
    /// The paper's j*: the spike with the largest |β <u₀,v>^(k-2)|.
    pub predicted_spike: usize,
    /// X[u^k].
    pub eigenvalue: f64,
    /// The steps taken.
    pub iterations: usize,
    /// Why it ended.
    pub stop: Stop,
    /// <u₀,v>.
    pub start_overlaps: Vec<f64>,
    /// <u,v>.
    pub overlaps: Vec<f64>,
    /// <a,u>.
    pub functional: f64,
    /// <a,v> for the nearest spike, taken with the sign that is nearer to u.
    pub functional_true: f64,
    /// How the calibrated estimates fared.
    pub calibrated: Scores,
    /// How the paper's estimates fared.
    pub paper: Scores,
    /// Its steps from u₀ on, if the design asks for them.
    pub trace: Vec<Step>,
}

/// By how many standard errors estimates miss the truth. A score is infinite if the eigenvalue is
/// too weak to give an estimate, and `None` if the standard error is lost in rounding.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// For β.
    pub beta: Option<f64>,
    /// For <a,v>.
    pub functional: Option<f64>,
}

/// The state of a run at one iterate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// X[u^k].
    pub eigenvalue: f64,
    /// |y - <y,u> u| / |y|.
    pub residual: f64,
    /// <u,v> for each spike.
    pub overlaps: Vec<f64>,
}

impl Trial {
    /// Whether it recovered its nearest spike: |<u,v>| ≥ 1/2.
    pub fn recovered(&self) -> bool {
        self.overlaps[self.spike].abs() >= RECOVERY
    }

    /// Whether its intervals count towards coverage: it recovered a spike and converged.
    pub fn is_judged(&self) -> bool {
        self.recovered() && self.stop == Stop::Converged
    }
}
