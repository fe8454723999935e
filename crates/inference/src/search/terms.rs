//! The spikes found so far, and what they leave of the tensor.

use std::ops::Deref;

use itertools::Itertools;
use power_iter::{Run, Spectrum};
use tensor_core::{Missing, Residual, dot, factorial};

use crate::{
    NoiseMoments, SpikeSet,
    noise::{NoiseModel, largest_outlier},
};

/// The most noise that is restored to a fit which has absorbed it.
const MOST_LEVERAGE: f64 = 0.5;
/// From this leverage on, a spike rests on too few entries to show their variance.
const POOLED_LEVERAGE: f64 = 1.0 / 3.0;
/// One noisy row of a matrix gives two eigenvectors, each with about half of its weight there.
const HUB_WEIGHT: std::ops::Range<f64> = 0.25..0.75;

/// Some spikes, with what has been measured of the rest of the tensor.
#[derive(Debug, Clone)]
pub(super) struct Terms {
    pub(super) set: SpikeSet,
    /// Empty where the noise level is known and no unfolding needs it.
    pub(super) residual: Residual,
    /// What an unfolding has shown of the rest, once one has been made.
    pub(super) spectrum: Option<Spectrum>,
}

impl Deref for Terms {
    type Target = SpikeSet;

    fn deref(&self) -> &SpikeSet {
        &self.set
    }
}

impl SpikeSet {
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
        self.provisional = false;
        self.iterations.remove(term);
        self.errors.remove(term);
    }

    /// The share of a spike that the data can show: 1, unless cells are missing.
    pub(crate) fn observed(&self, term: usize, noise: &NoiseModel) -> f64 {
        noise.missing.observed_share(&self.spikes.vectors[term], noise.order)
    }

    /// The largest overlap of a spike with another.
    fn nearest(&self, term: usize) -> f64 {
        let vectors = &self.spikes.vectors;
        let others = (0..self.count()).filter(|&other| other != term);
        others.map(|other| dot(&vectors[term], &vectors[other]).abs().min(1.0)).fold(0.0, f64::max)
    }

    /// The part of a spike's strength that must stand above the noise: what is neither filled in,
    /// nor cancelled by other terms.
    pub(crate) fn evidence(&self, term: usize, noise: &NoiseModel) -> f64 {
        let order = noise.order;
        let own = (1.0 - self.nearest(term).powi(2 * order as i32)).sqrt();
        let off_hub = if order == 2 { self.share_off_hub(term) } else { 1.0 };
        self.spikes.strengths[term].abs() * own * off_hub * self.observed(term, noise)
    }

    /// How much of a matrix's spike the others leave standing, outside the row of its largest entry.
    fn share_off_hub(&self, term: usize) -> f64 {
        let (u, strength) = (&self.spikes.vectors[term], self.spikes.strengths[term]);
        let Some(hub) = u.iter().position(|x| HUB_WEIGHT.contains(&(x * x))) else { return 1.0 };
        let along = |(beta, v): (f64, &[f64])| beta * (dot(u, v) - u[hub] * v[hub]).powi(2);
        (self.spikes.iter().map(along).sum::<f64>() / along((strength, u))).clamp(0.0, 1.0)
    }

    /// How far the images of the spikes may be off, through rounding alone.
    pub(crate) fn rounding(&self, epsilon: f64) -> f64 {
        4.0 * epsilon * self.spikes.strengths.iter().map(|beta| beta.abs()).sum::<f64>()
    }

    /// The same, through unfinished convergence too. Between close spikes, a small residual can
    /// hide a far larger error.
    pub(crate) fn error(&self, epsilon: f64) -> f64 {
        let hidden = |term: usize| (1.0 - self.nearest(term).powi(2)).powi(-3);
        let error =
            |term: usize| self.spikes.strengths[term].abs() * self.errors[term] * hidden(term);
        (0..self.count()).map(error).sum::<f64>() + self.rounding(epsilon)
    }
}

impl Terms {
    pub(crate) fn pooled_variance(&self, noise: &NoiseModel) -> f64 {
        noise.pooled(self.residual.energy(), self.count())
    }

    /// The share of the noise under a spike that its fit absorbs: about one over the number of
    /// entries that it rests on.
    fn leverage(&self, term: usize, noise: &NoiseModel) -> f64 {
        let degree = noise.order - 1;
        let concentration: f64 = self.spikes.vectors[term].iter().map(|u| u.powi(4)).sum();
        let cells = factorial(degree + usize::from(noise.is_symmetric()));
        cells as f64 * concentration.powi(degree as i32)
    }

    /// The variances D_i, as the entries under a spike show them.
    fn local_variances(&self, term: usize, noise: &NoiseModel) -> Vec<f64> {
        if noise.is_known() {
            return vec![self.pooled_variance(noise); noise.n];
        }
        let restoring = noise.restoring(self.count() - 1)
            / (1.0 - self.leverage(term, noise).min(MOST_LEVERAGE));
        // Symmetric noise is also larger along u, by (k-1) u uᵀ; the formulas add that themselves.
        let along = if noise.missing == Missing::Repeated {
            0.0
        } else {
            noise.symmetry * (noise.order - 1) as f64
        };
        let variances = self.residual.variances[term].iter().zip(&self.spikes.vectors[term]);
        variances.map(|(variance, u)| restoring * variance / (1.0 + along * u * u)).collect()
    }

    /// The variances D_i that a spike sees: the fewer its entries, the nearer to the pooled one.
    pub(crate) fn variances(&self, term: usize, noise: &NoiseModel) -> Vec<f64> {
        let (weight, pooled) = (
            (self.leverage(term, noise) / POOLED_LEVERAGE).powi(2).min(1.0),
            self.pooled_variance(noise),
        );
        self.local_variances(term, noise)
            .iter()
            .map(|local| local + weight * (pooled - local))
            .collect()
    }

    /// The |λ| that a spike must exceed.
    pub(crate) fn floor(&self, term: usize, noise: &NoiseModel) -> f64 {
        let (u, order, symmetric) = (&self.spikes.vectors[term], noise.order, noise.is_symmetric());
        // Noise may be stronger where the spike lies than it is on average.
        let local = NoiseMoments::of(&self.local_variances(term, noise), u, noise.symmetry);
        let pooled = noise.pooled_floor(self.residual.energy(), self.count());
        let floor = pooled.max(noise.floor(local, self.count()));

        // One wild entry passes for a spike on its own coordinates. So a spike must clear the floor
        // without those of its heaviest cell, or else be too strong for any entry of this noise.
        let cell = heaviest_cell(u, order);
        let on_cell: f64 = cell.iter().map(|&(i, _)| u[i] * u[i]).sum();
        let elsewhere = 1.0 - on_cell.min(1.0).powi(order as i32);
        let weight: f64 = cell.iter().map(|&(i, times)| u[i].abs().powi(times)).product();
        // Symmetry spreads an entry over the rows of its indices; the peak is its largest share.
        let spread = if symmetric { order as f64 / f64::from(cell[0].1) } else { 1.0 };
        let outlier = spread * largest_outlier(&self.residual.peaks) * weight;
        floor.max(outlier.min(floor / elsewhere))
    }
}

/// The set of cells, alike but for their order, that holds most of u^⊗k: each of their indices, and
/// how often it stands, the most frequent first.
fn heaviest_cell(u: &[f64], order: usize) -> Vec<(usize, i32)> {
    let largest = (0..u.len()).k_largest_by(order, |&a, &b| u[a].abs().total_cmp(&u[b].abs()));
    let mut cell: Vec<(usize, i32)> = largest.map(|i| (i, 0)).collect();
    // The mode of a multinomial law, found one draw at a time.
    let gain = |&(i, times): &(usize, i32)| u[i] * u[i] / f64::from(times + 1);
    for _ in 0..order {
        cell.iter_mut().min_by(|a, b| gain(b).total_cmp(&gain(a))).expect("n is at least 2").1 += 1;
    }
    cell.retain(|&(_, times)| times > 0);
    cell
}
