//! The spikes found so far, and what they leave of the tensor.

use itertools::Itertools;
use power_iter::{Run, observed_share};
use serde::{Deserialize, Serialize};
use tensor_core::{Residual, Spikes, dot};

use crate::{
    NoiseMoments,
    noise::{NoiseModel, largest_outlier},
};

/// A fit absorbs at most this share of the noise that it sees. Beyond that the spike rests on a
/// handful of entries, and only the pooled variance says anything.
const MOST_LEVERAGE: f64 = 0.5;

/// How the spikes came to be where they are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Method {
    /// As limits of the tensor itself.
    #[default]
    Single,
    /// By joint refinement.
    Joint,
    /// One after another, since a joint refinement has failed to converge.
    Greedy,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) spikes: Spikes,
    /// For each spike, the steps of the run that found it.
    pub(crate) iterations: Vec<usize>,
    /// For each spike, how far it is from a limit, relative to its strength.
    pub(crate) errors: Vec<f64>,
    pub(crate) method: Method,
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

    /// The part of a spike's strength that must stand above the noise: what is neither filled in,
    /// nor shared with its nearest neighbour, which might merely cancel it.
    pub(crate) fn evidence(&self, term: usize, order: usize) -> f64 {
        let vectors = &self.spikes.vectors;
        let others = (0..self.count()).filter(|&other| other != term);
        let nearest =
            others.map(|other| dot(&vectors[term], &vectors[other]).abs()).fold(0.0, f64::max);
        let own = (1.0 - nearest.min(1.0).powi(2 * order as i32)).sqrt();
        self.spikes.strengths[term].abs() * own * self.observed(term, order)
    }

    /// How far the images of the spikes may be off, through rounding alone.
    pub(crate) fn rounding(&self, epsilon: f64) -> f64 {
        4.0 * epsilon * self.spikes.strengths.iter().map(|beta| beta.abs()).sum::<f64>()
    }

    /// The same, through unfinished convergence too.
    pub(crate) fn error(&self, epsilon: f64) -> f64 {
        let errors = self.spikes.strengths.iter().zip(&self.errors);
        errors.map(|(beta, error)| beta.abs() * error).sum::<f64>() + self.rounding(epsilon)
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
        let (u, degree) = (&self.spikes.vectors[term], noise.order - 1);
        let concentration: f64 = u.iter().map(|u| u.powi(4)).sum();
        let cells = (1..=degree + usize::from(noise.structure.symmetric)).product::<usize>() as f64;
        let leverage = (cells * concentration.powi(degree as i32)).min(MOST_LEVERAGE);
        let restoring = noise.restoring(self.count() - 1) / (1.0 - leverage);
        // Symmetric noise is also larger along u, by (k-1) u uᵀ; the formulas add that themselves.
        let along =
            if noise.structure.symmetric && !self.spikes.hollow { degree as f64 } else { 0.0 };
        let variances = self.residual.variances[term].iter().zip(u);
        variances.map(|(variance, u)| restoring * variance / (1.0 + along * u * u)).collect()
    }

    /// The |λ| that a spike must exceed.
    pub(crate) fn floor(&self, term: usize, noise: &NoiseModel) -> f64 {
        let (u, order, symmetric) =
            (&self.spikes.vectors[term], noise.order, noise.structure.symmetric);
        // Noise may be stronger where the spike lies than it is on average.
        let local = NoiseMoments::of(&self.variances(term, noise), u, symmetric);
        let pooled = noise.pooled_floor(self.residual.energy(), self.count());
        let floor = pooled.max(noise.floor(local, self.count()));

        // One wild entry passes for a spike on its own coordinates. So a spike must clear the floor
        // without those of its heaviest cell, or else be too strong for any entry of this noise.
        let cell = heaviest_cell(u, order);
        let on_cell: f64 = cell.iter().map(|&(u, _)| u * u).sum();
        let elsewhere = 1.0 - on_cell.min(1.0).powi(order as i32);
        let weight: f64 = cell.iter().map(|&(u, times)| u.powi(times)).product();
        // Symmetry spreads an entry over the rows of its indices; the peak is its largest share.
        let spread = if symmetric { order as f64 / f64::from(cell[0].1) } else { 1.0 };
        let outlier = spread * largest_outlier(&self.residual.peaks) * weight;
        floor.max(outlier.min(floor / elsewhere))
    }
}

/// The set of cells, alike but for their order, that holds most of u^⊗k: the size of each entry of
/// u that they index, largest first, and how often they do.
fn heaviest_cell(u: &[f64], order: usize) -> Vec<(f64, i32)> {
    let largest = u.iter().map(|u| u.abs()).k_largest_by(order, f64::total_cmp);
    let mut cell: Vec<(f64, i32)> = largest.map(|u| (u, 0)).collect();
    // The mode of a multinomial law, found one draw at a time.
    let gain = |&(u, times): &(f64, i32)| u * u / f64::from(times + 1);
    for _ in 0..order {
        cell.iter_mut().min_by(|a, b| gain(b).total_cmp(&gain(a))).expect("n is at least 2").1 += 1;
    }
    cell.retain(|&(_, times)| times > 0);
    cell
}
