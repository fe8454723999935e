//! The spikes found so far, and what they leave of the tensor.

use power_iter::{Run, observed_share};
use serde::{Deserialize, Serialize};
use tensor_core::{Residual, Spikes};

use crate::{NoiseMoments, noise::NoiseModel};

/// A fit absorbs at most this share of the noise that it sees. Beyond that the spike rests on a
/// handful of entries, and only the pooled variance says anything.
const MOST_LEVERAGE: f64 = 0.5;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) spikes: Spikes,
    /// For each spike, the steps of the run that found it.
    pub(crate) iterations: Vec<usize>,
    /// For each spike, how far it is from a limit, relative to its strength.
    pub(crate) errors: Vec<f64>,
    /// Empty where the noise level is known and no unfolding needs it.
    pub(crate) residual: Residual,
}

impl Terms {
    pub(crate) fn count(&self) -> usize {
        self.spikes.count()
    }

    pub(crate) fn push(&mut self, run: &Run) {
        self.spikes.push(run.eigenvalue, &run.vector);
        self.iterations.push(run.iterations);
        self.errors.push(run.residual);
    }

    pub(crate) fn remove(&mut self, term: usize) {
        self.spikes = self.spikes.select((0..self.count()).filter(|&other| other != term));
        self.iterations.remove(term);
        self.errors.remove(term);
    }

    /// The share of a spike that the data can show: 1, unless cells are missing.
    pub(crate) fn observed(&self, term: usize, order: usize) -> f64 {
        if self.spikes.hollow { observed_share(&self.spikes.vectors[term], order) } else { 1.0 }
    }

    /// The part of a spike's strength that is data, and must stand above the noise.
    pub(crate) fn evidence(&self, term: usize, order: usize) -> f64 {
        self.spikes.strengths[term].abs() * self.observed(term, order)
    }

    /// How far the images of the spikes may be off, through rounding alone.
    pub(crate) fn rounding(&self, epsilon: f64) -> f64 {
        4.0 * epsilon * self.spikes.strengths.iter().map(|beta| beta.abs()).sum::<f64>()
    }

    /// The |λ| that rounding and unfinished convergence could leave behind as a ghost.
    pub(crate) fn ghost_floor(&self, epsilon: f64, order: usize) -> f64 {
        let errors = self.spikes.strengths.iter().zip(&self.errors);
        let unfinished: f64 = errors.map(|(beta, error)| beta.abs() * error).sum();
        4.0 * order as f64 * (unfinished + self.rounding(epsilon))
    }

    pub(crate) fn pooled_variance(&self, noise: &NoiseModel) -> f64 {
        noise.pooled(self.residual.energy(), self.count())
    }

    /// The variances D_i that a spike sees.
    pub(crate) fn variances(&self, term: usize, noise: &NoiseModel) -> Vec<f64> {
        if noise.is_known() {
            return vec![self.pooled_variance(noise); noise.n];
        }
        // The fit has absorbed some noise: a little everywhere, and more where u is concentrated.
        let degree = noise.order - 1;
        let concentration: f64 = self.spikes.vectors[term].iter().map(|u| u.powi(4)).sum();
        let cells = (1..=degree + usize::from(noise.structure.symmetric)).product::<usize>() as f64;
        let leverage = (cells * concentration.powi(degree as i32)).min(MOST_LEVERAGE);
        let restoring = noise.restoring(self.count() - 1) / (1.0 - leverage);
        self.residual.variances[term].iter().map(|variance| restoring * variance).collect()
    }

    /// The |λ| that a spike must exceed. Noise may be stronger where the spike lies than on average.
    pub(crate) fn floor(&self, term: usize, noise: &NoiseModel) -> f64 {
        let u = &self.spikes.vectors[term];
        let local = NoiseMoments::of(&self.variances(term, noise), u, noise.structure.symmetric);
        let pooled = noise.pooled_floor(self.residual.energy(), self.count());
        pooled.max(noise.floor(local, self.count()))
    }
}
