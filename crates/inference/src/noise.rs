//! The noise in a tensor: its level, and how strong a limit it can fake.

mod mirror;

use tensor_core::{Missing, Structure};

pub(crate) use self::mirror::Mirrors;
use crate::{Model, NoiseMoments};

/// The limit of max |Z[u^k]| in the paper's model, for k = 2 to 8: the ground-state energies of the
/// spherical k-spin glass (Crisanti and Sommers, 1992).
const GROUND_STATES: [f64; 7] =
    [std::f64::consts::SQRT_2, 1.6570, 1.7941, 1.8880, 1.9587, 2.0150, 2.0615];
/// That maximum exceeds its mean by t standard deviations with a chance below exp(-t²/2) = 0.001.
const FLOOR_MARGIN: f64 = 3.72;
/// An estimated variance is this many of its own standard errors too low once in a hundred times.
const VARIANCE_MARGIN: f64 = 2.33;
/// The cube root of the same quantile for one degree of freedom, where the normal law fails.
const LEAST_ROOT: f64 = 0.054;

/// The quantiles of the rows' peaks that show the tail. Lower ones say less of it, and higher ones
/// may be spikes that are yet to be found.
const TAIL_QUANTILES: [f64; 2] = [0.3, 0.85];
/// The chance of an entry beyond [`largest_outlier`], were the tail known exactly. It is set well
/// below 0.001 because a few rows show the tail only roughly.
const OUTLIER_CHANCE: f64 = 1e-4;
/// 1/α for the heaviest tail x^(-α) that has a variance.
const HEAVIEST_TAIL: f64 = 0.5;

/// The largest folded entry that noise with these row `peaks` could plausibly hold.
///
/// Under a tail x^(-α), the logarithm of a peak has Gumbel's law with the scale 1/α. Lighter tails
/// show as a large α, and are overestimated a little.
pub(crate) fn largest_outlier(peaks: &[f64]) -> f64 {
    let mut peaks: Vec<f64> = peaks.iter().copied().filter(|&peak| peak > 0.0).collect();
    peaks.sort_by(f64::total_cmp);
    let rows = peaks.len() as f64;
    let [Some(low), Some(high)] = TAIL_QUANTILES.map(|p| peaks.get((p * (rows - 1.0)) as usize))
    else {
        return 0.0;
    };
    let [from, to] = TAIL_QUANTILES.map(|p| -(-p.ln()).ln());
    let scale = ((high / low).ln() / (to - from)).min(HEAVIEST_TAIL);
    high * (scale * ((rows / OUTLIER_CHANCE).ln() - to)).exp()
}

/// What is known of the noise before any spike is found.
#[derive(Debug, Clone)]
pub(crate) struct NoiseModel {
    pub(crate) n: usize,
    pub(crate) order: usize,
    pub(crate) structure: Structure,
    pub(crate) missing: Missing,
    /// See [`NoiseMoments::symmetry`].
    pub(crate) symmetry: f64,
    /// The variance D_i, if it was given.
    known: Option<f64>,
    /// The entries that carry noise of their own.
    free_entries: f64,
    /// The energy of noise with every D_i = 1.
    unit_energy: f64,
}

impl NoiseModel {
    pub(crate) fn new(&Model { shape, structure, missing, .. }: &Model, sd: Option<f64>) -> Self {
        let (n, order, distinct) = (shape.n(), shape.order(), missing == Missing::Repeated);
        let tuples = |values, length| missing.observed_sets(values, length);
        let folded = n as f64 * tuples(n - usize::from(distinct), order - 1);
        let (free_entries, unit_energy) = match structure.symmetric {
            true => (tuples(n, order), order as f64 * tuples(n, order)),
            false => (folded, folded),
        };
        let mut model = Self {
            n,
            order,
            structure,
            missing,
            symmetry: structure.symmetric.into(),
            known: None,
            free_entries,
            unit_energy,
        };
        model.known = sd.map(|sd| sd * sd / model.entry_ratio());
        model
    }

    /// Whether the noise is nearer to symmetric than to independent.
    pub(crate) fn is_symmetric(&self) -> bool {
        self.symmetry > 0.5
    }

    pub(crate) fn is_known(&self) -> bool {
        self.known.is_some()
    }

    /// The variance of one entry, over D_i.
    fn entry_ratio(&self) -> f64 {
        let averaged = if self.structure.symmetric { self.order } else { 1 };
        averaged as f64 / self.structure.copies as f64
    }

    /// The standard deviation of one entry, where D_i is `variance`.
    pub(crate) fn entry_sd(&self, variance: f64) -> f64 {
        (variance * self.entry_ratio()).sqrt()
    }

    fn freedom(&self, spikes: usize) -> f64 {
        (self.free_entries - (spikes * self.n) as f64).max(0.0)
    }

    /// The factor that restores the noise which a fit of so many `spikes` has absorbed.
    pub(crate) fn restoring(&self, spikes: usize) -> f64 {
        self.free_entries / self.freedom(spikes)
    }

    /// The mean D_i, where so many `spikes` leave `energy`.
    pub(crate) fn pooled(&self, energy: f64, spikes: usize) -> f64 {
        self.known.unwrap_or(energy.max(0.0) / self.unit_energy * self.restoring(spikes))
    }

    /// The |λ| that noise of one variance is unlikely to reach.
    pub(crate) fn pooled_floor(&self, energy: f64, spikes: usize) -> f64 {
        let variance = self.pooled(energy, spikes);
        let uniform = NoiseMoments::uniform(self.n as f64, variance, false);
        self.floor(NoiseMoments { symmetry: self.symmetry, ..uniform }, spikes)
    }

    /// The |λ| that `noise` is unlikely to reach, where it is estimated beside so many `spikes`.
    pub(crate) fn floor(&self, noise: NoiseMoments, spikes: usize) -> f64 {
        let symmetry = (1.0 + noise.symmetry * (self.order - 1) as f64).sqrt();
        let peak =
            GROUND_STATES[self.order - 2] * noise.total.sqrt() + FLOOR_MARGIN * noise.along.sqrt();
        // The cube root of a χ² mean is nearly normal (Wilson and Hilferty).
        let spread = if self.is_known() { 0.0 } else { 2.0 / (9.0 * self.freedom(spikes)) };
        let low = (1.0 - spread - VARIANCE_MARGIN * spread.sqrt()).max(LEAST_ROOT);
        if spread.is_finite() { symmetry * peak / low.powf(1.5) } else { f64::INFINITY }
    }
}
