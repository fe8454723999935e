//! What a trial is.

pub(crate) mod batch;
pub(crate) mod cost;
pub(crate) mod engine;
pub(crate) mod grid;
pub(crate) mod variant;

use inference::Level;
use serde::Serialize;
use spiked_model::{Laws, Noise, SignalLaw, TensorFree, overlapping_frame};
use tensor_core::{MIN_ORDER, Precision, Vectors, dot, norm};

use crate::{
    Engine, Error, Grid, Method, Variant,
    error::{refuse, require},
};

/// The relative rounding of one step is below this many epsilons for each mode.
const ROUNDINGS_PER_MODE: f64 = 4.0;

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
    /// The laws of the noise's entries and of the spikes.
    #[serde(flatten)]
    pub laws: Laws,
    /// Whether symmetric noise is the mean of independent noise over the orderings of its modes, and
    /// not drawn entry by entry. Gaussian noise has the same law either way.
    pub averaged: bool,
    /// Spikes that stay fixed. Without them, each trial draws its own.
    pub signal: Option<Vectors>,
    /// <a,vⱼ> for each spike. Without them, the functional a is the paper's (31).
    pub functional_overlap: Option<Vec<f64>>,
    /// The two coordinates, from 0, whose equality a fit tests in each spike.
    pub contrast: Option<[usize; 2]>,
    /// The starts of [`Init::Given`](crate::Init::Given).
    pub given: Option<Vectors>,
    /// A cell's overlap is multiplied by n to this power.
    pub overlap_exponent: f64,
    /// The tolerance. The default is 1e-6, or 0.01/|β| where that is smaller: a run that stopped
    /// sooner would be further from its limit than its intervals are wide. The default is never
    /// below the [`rounding`](Self::rounding).
    pub tol: Option<f64>,
    /// Whether to shift the power iteration on symmetric noise.
    pub shift: bool,
    /// The level of all intervals.
    pub level: Level,
    /// How trials are run. By default a cell is tensor-free if it can be, unless its noise is
    /// symmetric and whole tensors cost less.
    #[serde(skip)]
    pub engine: Option<Engine>,
    /// Whether trials are judged as release 0.1 did, so that they can be added to its tallies: a run
    /// that converged beats any that did not, and a limit without an interval counts as a miss.
    #[serde(skip)]
    pub first_rules: bool,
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
            laws: Laws::default(),
            averaged: false,
            signal: None,
            functional_overlap: None,
            contrast: None,
            given: None,
            overlap_exponent: 0.0,
            tol: None,
            shift: false,
            level: Level::default(),
            engine: None,
            first_rules: false,
            precision: Precision::F64,
            keep_trials: false,
            trace: false,
        }
    }
}

impl Design {
    /// Whether `variant` is shifted on request: only the power iteration is, on symmetric noise, and
    /// not for counted steps.
    pub fn shifts(&self, variant: Variant) -> bool {
        let applies = variant.method == Method::Power && variant.noise == Noise::Symmetric;
        self.shift && applies && self.tol != Some(0.0)
    }

    /// A bound on the relative rounding of a step on `engine`.
    pub fn rounding(&self, engine: Engine) -> f64 {
        let precision = if engine == Engine::Dense { self.precision } else { Precision::F64 };
        ROUNDINGS_PER_MODE * self.k as f64 * precision.epsilon()
    }

    pub(crate) fn keeps(&self) -> bool {
        self.keep_trials || self.trace
    }

    /// Random spikes, in an orthonormal basis of their span. The design has been checked.
    fn spike_frame(&self) -> Vectors {
        overlapping_frame(self.beta.len(), self.laws.spike_overlap).expect("a possible overlap")
    }

    /// The part of the functional in that span, if it is set.
    fn functional_in_frame(&self) -> Option<Vec<f64>> {
        let (overlaps, mut part) = (self.functional_overlap.as_ref()?, Vec::new());
        for (axis, (spike, overlap)) in self.spike_frame().iter().zip(overlaps).enumerate() {
            part.push((overlap - dot(spike, &part)) / spike[axis]);
        }
        Some(part)
    }

    /// Checks what does not depend on a single cell of `grid`.
    pub(crate) fn check(&self, grid: &Grid) -> Result<(), Error> {
        let (spikes, highest) = (self.beta.len(), TensorFree::MAX_ORDER);
        let known = (MIN_ORDER..=highest).contains(&self.k);
        require(known, "k", format_args!("give an order from {MIN_ORDER} to {highest}"))?;
        require(spikes > 0, "beta", "give a strength for each spike")?;
        let sane = self.tol.is_none_or(|tol| (0.0..1.0).contains(&tol));
        require(sane, "tol", "give a tolerance of at least 0 and below 1")?;
        self.laws.check(spikes, self.signal.is_some()).map_err(|(name, why)| refuse(name, why))?;
        let has_directions = |vectors: &Vectors| vectors.iter().all(|v| norm(v).is_normal());
        require(self.given.iter().all(has_directions), "init", "a start is zero or not finite")?;
        if let Some(signal) = &self.signal {
            let reason = format_args!("give a strength for each of {} spikes", signal.count());
            require(signal.count() == spikes, "beta", reason)?;
            require(has_directions(signal), "signal", "a spike is zero or not finite")?;
        }
        if let Some(overlaps) = &self.functional_overlap {
            let name = "functional_overlap";
            require(self.signal.is_none(), name, "`signal` fixes these overlaps already")?;
            let is_uniform = self.laws.signal_law == SignalLaw::Sphere;
            require(is_uniform, name, "it needs the `signal_law` sphere")?;
            require(overlaps.len() == spikes, name, "give one overlap for each spike")?;
            let fits =
                self.functional_in_frame().is_some_and(|a| dot(&a, &a) <= 1.0 + f64::EPSILON);
            let reason =
                "no unit vector has them: for orthogonal spikes, their squares sum to 1 at most";
            require(fits, name, reason)?;
        }
        let fits = grid.method.contains(&Method::Fit);
        require(!(fits && self.trace), "trace", "a fit has no single run: leave out `method` fit")?;
        if let Some([i, j]) = self.contrast {
            require(fits, "contrast", "only a fit tests it: add `method` fit")?;
            let is_inside = grid.n.iter().all(|&n| (i.max(j) as u64) < n);
            require(i != j && is_inside, "contrast", "give two different indices from 0 to n - 1")?;
        }
        Ok(())
    }
}
