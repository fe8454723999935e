//! What a trial is.

pub(crate) mod batch;
pub(crate) mod grid;

use inference::Level;
use serde::Serialize;
use spiked_model::{Noise, TensorFree};
use tensor_core::{MIN_ORDER, Precision, Vectors, dot, norm};

use crate::{Error, error::require};

/// The relative rounding of one step is below this many epsilons for each mode.
const ROUNDINGS_PER_MODE: f64 = 4.0;

/// How trials are run. Where both are valid, they have the same law.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    /// Draws only what the iteration looks at, at a cost that does not depend on n.
    TensorFree,
    /// Draws a whole tensor for each trial.
    Dense,
}

impl Engine {
    /// Its name, as JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::TensorFree => "tensor-free",
            Self::Dense => "dense",
        }
    }
}

/// Where runs start, in cells that set no overlap.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Init {
    /// Uniformly on the sphere.
    Random,
    /// At (v + w) / |v + w| for the first spike v and a random unit vector w, as in the paper.
    Warm,
    /// At the leading vector of an unfolding. Any further starts are random.
    Unfolding,
    /// At each of these vectors.
    Given(Vectors),
}

/// What all cells of a study share. The default is the paper's iteration on one spike, with k = 3.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Design {
    /// The seed of every draw.
    pub seed: u64,
    /// The order of the tensor.
    pub k: usize,
    /// The strength of each spike, before the factors of a cell.
    pub beta: Vec<f64>,
    /// Each strength is multiplied by n to this power.
    pub beta_exponent: f64,
    /// The law of the noise.
    pub noise: Noise,
    /// Spikes that stay fixed. Without them, each trial draws orthonormal ones.
    pub signal: Option<Vectors>,
    /// <a,vⱼ> for each spike. Without them, the functional a is the paper's (31).
    pub functional_overlap: Option<Vec<f64>>,
    /// Where runs start.
    pub init: Init,
    /// The runs of a trial, unless starts are given. The best one counts: one that converged
    /// before one that did not, and then the largest |eigenvalue|.
    pub starts: usize,
    /// A cell's overlap is multiplied by n to this power.
    pub overlap_exponent: f64,
    /// The tolerance. The default is 1e-6, or 0.01/|β| where that is smaller: a run that stopped
    /// sooner would be further from its limit than its intervals are wide. The default is never
    /// below the [`rounding`](Self::rounding).
    pub tol: Option<f64>,
    /// Whether to shift the iteration on symmetric noise.
    pub shift: bool,
    /// The level of all intervals.
    pub level: Level,
    /// How trials are run.
    pub engine: Engine,
    /// How the dense engine stores its tensors.
    pub precision: Precision,
    /// Whether each trial is kept, and not only counted.
    pub keep_trials: bool,
    /// Whether each trial is kept with all of its steps.
    pub trace: bool,
}

impl Default for Design {
    fn default() -> Self {
        Self {
            seed: 1,
            k: 3,
            beta: vec![1.0],
            beta_exponent: 0.0,
            noise: Noise::Iid,
            signal: None,
            functional_overlap: None,
            init: Init::Random,
            starts: 1,
            overlap_exponent: 0.0,
            tol: None,
            shift: false,
            level: Level::default(),
            engine: Engine::TensorFree,
            precision: Precision::F64,
            keep_trials: false,
            trace: false,
        }
    }
}

impl Design {
    /// What, if anything, only the dense engine can run.
    pub fn needs_dense(&self) -> Option<&'static str> {
        match (&self.init, self.noise) {
            (_, Noise::Symmetric) => Some("symmetric noise"),
            (Init::Unfolding, _) => Some("an unfolding start"),
            (Init::Given(_), _) => Some("a given start"),
            _ => None,
        }
    }

    /// Whether the iteration is shifted: on request, on symmetric noise, and not for counted steps.
    pub fn shifts(&self) -> bool {
        self.shift && self.noise == Noise::Symmetric && self.tol != Some(0.0)
    }

    /// A bound on the relative rounding of a step.
    pub fn rounding(&self) -> f64 {
        let precision = if self.engine == Engine::Dense { self.precision } else { Precision::F64 };
        ROUNDINGS_PER_MODE * self.k as f64 * precision.epsilon()
    }

    pub(crate) fn keeps(&self) -> bool {
        self.keep_trials || self.trace
    }

    /// The runs of a trial.
    pub fn runs(&self) -> usize {
        if let Init::Given(starts) = &self.init { starts.count() } else { self.starts }
    }

    /// Checks what does not depend on the cell.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let (spikes, highest) = (self.beta.len(), TensorFree::MAX_ORDER);
        let known = (MIN_ORDER..=highest).contains(&self.k);
        require(known, "k", format_args!("give an order from {MIN_ORDER} to {highest}"))?;
        require(spikes > 0, "beta", "give a strength for each spike")?;
        require(self.runs() > 0, "starts", "a trial needs at least one start")?;
        let sane = self.tol.is_none_or(|tol| (0.0..1.0).contains(&tol));
        require(sane, "tol", "give a tolerance of at least 0 and below 1")?;
        if let Some(cause) = self.needs_dense() {
            let reason = format_args!("{cause} needs whole tensors: use `Engine::Dense`");
            require(self.engine == Engine::Dense, "engine", reason)?;
        }
        let has_directions = |vectors: &Vectors| vectors.iter().all(|v| norm(v).is_normal());
        if let Init::Given(starts) = &self.init {
            require(has_directions(starts), "init", "a start is zero or not finite")?;
        }
        if let Some(signal) = &self.signal {
            let reason = format_args!("give a strength for each of {} spikes", signal.count());
            require(signal.count() == spikes, "beta", reason)?;
            require(has_directions(signal), "signal", "a spike is zero or not finite")?;
        }
        if let Some(overlaps) = &self.functional_overlap {
            let name = "functional_overlap";
            require(self.signal.is_none(), name, "`signal` fixes these overlaps already")?;
            require(overlaps.len() == spikes, name, "give one overlap for each spike")?;
            let fits = dot(overlaps, overlaps) <= 1.0 + f64::EPSILON;
            require(
                fits,
                name,
                "the functional is a unit vector, so their squares sum to 1 at most",
            )?;
        }
        Ok(())
    }
}
