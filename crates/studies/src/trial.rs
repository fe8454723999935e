//! What became of one trial.

pub(crate) mod engine;
mod fitting;
mod recorder;
pub(crate) mod tally;

use power_iter::Stop;
use serde::{Deserialize, Serialize};

/// A trial recovers its nearest spike when |<u,v>| is at least this.
const RECOVERY: f64 = 0.5;

/// The best run of one trial. Overlaps are signed, and there is one for each spike.
///
/// Of a [`fit`](Self::fit) it has the strongest component that recovered a spike, if one did, and
/// nothing on starts. Its steps are those of all runs, and each overlap is that of the spike's own
/// component, or else of the nearest.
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
    /// What a fit found.
    #[serde(default)]
    pub fit: Option<Fitted>,
}

/// What a fit found in one trial.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fitted {
    /// The number of its components.
    pub rank: usize,
    /// The number of spikes whose strength is not 0.
    pub true_rank: usize,
    /// For each spike, what the component that recovered it said, if one did.
    pub spikes: Vec<Option<Found>>,
}

/// How the component that recovered a spike fared.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Found {
    /// Whether its intervals covered β and <a,v>, if it had any.
    pub covers: Option<[bool; 2]>,
    /// Whether it rejected the design's contrast.
    pub rejected: bool,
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

impl Fitted {
    /// The spikes that it recovered.
    pub fn recovered(&self) -> usize {
        self.spikes.iter().flatten().count()
    }

    /// Its components that recovered no spike.
    pub fn false_spikes(&self) -> usize {
        self.rank - self.recovered()
    }
}

impl Trial {
    /// Before anything is run.
    fn blank() -> Self {
        Self {
            number: 0,
            spike: 0,
            predicted_spike: 0,
            eigenvalue: 0.0,
            iterations: 0,
            stop: Stop::Abandoned,
            start_overlaps: Vec::new(),
            overlaps: Vec::new(),
            functional: 0.0,
            functional_true: 0.0,
            calibrated: Scores::default(),
            paper: Scores::default(),
            trace: Vec::new(),
            fit: None,
        }
    }

    /// Whether it recovered its nearest spike: |<u,v>| ≥ 1/2.
    pub fn recovered(&self) -> bool {
        match &self.fit {
            Some(fit) => fit.recovered() > 0,
            None => self.overlaps[self.spike].abs() >= RECOVERY,
        }
    }

    /// Whether it recovered a spike and converged, so that any intervals count towards coverage.
    pub fn is_judged(&self) -> bool {
        self.recovered() && self.stop == Stop::Converged
    }
}
