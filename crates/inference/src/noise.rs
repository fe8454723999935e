//! The noise in a tensor: its level, and how strong a limit it can fake.

pub(crate) mod equalise;
pub(crate) mod flips;
mod leverage;
mod mirror;
pub(crate) mod skew;
mod traces;
pub(crate) mod wild;

use tensor_core::{Missing, Residual, Rest, Spikes};

pub(crate) use self::{
    leverage::{Leverage, effective_columns, steady, variances_of_term},
    mirror::{Mirrors, sample_size},
};
use crate::{
    Model, NoiseMoments,
    chance::{MeanSquare, margin},
};

/// The limit of max |Z[u^k]| in the paper's model, for k = 2 to 8: the ground-state energies of the
/// spherical k-spin glass (Crisanti and Sommers, 1992).
const GROUND_STATES: [f64; 7] =
    [std::f64::consts::SQRT_2, 1.6570, 1.7941, 1.8880, 1.9587, 2.0150, 2.0615];

/// The most numbers that one pass should return, if n allows.
const PASS_RESULTS: usize = 1 << 21;

/// What some `spikes` leave of a tensor, with what is known of its `noise`.
#[derive(Clone, Copy)]
pub(crate) struct NoisyRest<'a> {
    pub(crate) noise: &'a NoiseModel,
    pub(crate) spikes: &'a Spikes,
}

impl<'a> NoisyRest<'a> {
    fn n(self) -> usize {
        self.noise.model.shape.n()
    }

    /// The entries of a folded row, which may be too many for an integer.
    fn columns(self) -> f64 {
        Missing::None.observed_sets(self.n(), self.noise.order() - 1)
    }

    /// As a pass over the tensor takes it.
    fn cells(self) -> Rest<'a> {
        Rest { spikes: self.spikes, missing: self.noise.model.missing }
    }
}

/// What is known of the noise, whichever spikes are fitted.
#[derive(Debug, Clone)]
pub(crate) struct NoiseModel {
    pub(crate) model: Model,
    /// Whether each coordinate has noise. One whose cells are all zero is no dimension of it.
    pub(crate) occupied: Vec<bool>,
    /// The number of those that have.
    pub(crate) side: usize,
    /// See [`NoiseMoments::symmetry`].
    pub(crate) symmetry: f64,
    /// The variance D_i, if it was given.
    pub(crate) known: Option<f64>,
    /// The entries that carry noise of their own.
    free_entries: f64,
}

impl NoiseModel {
    /// For a tensor that was measured as a `whole`, and whose noise may be of a level that `is_known`.
    pub(crate) fn new(model: Model, whole: &Residual, is_known: bool) -> Self {
        let is_occupied = |i: usize| is_known || whole.peaks[i] + whole.gram_diagonal[i] > 0.0;
        let occupied: Vec<bool> = (0..model.shape.n()).map(is_occupied).collect();
        let side = occupied.iter().filter(|&&is| is).count();
        let (order, missing) = (model.shape.order(), model.missing);
        let others = side.saturating_sub(usize::from(missing == Missing::Repeated));
        let free_entries = match model.structure.symmetric {
            true => missing.observed_sets(side, order),
            false => side as f64 * missing.observed_sets(others, order - 1),
        };
        let symmetry = model.structure.symmetric.into();
        Self { model, occupied, side, symmetry, known: None, free_entries }
    }

    /// Declares the standard deviation of one entry.
    pub(crate) fn set_sd(&mut self, sd: Option<f64>) {
        self.known = sd.map(|sd| sd * sd / self.entry_ratio());
    }

    /// Those of `values`, one for each coordinate, whose coordinate has noise.
    pub(crate) fn over_occupied<T>(
        &self,
        values: impl Iterator<Item = T>,
    ) -> impl Iterator<Item = T> {
        values.zip(&self.occupied).filter_map(|(value, &is)| is.then_some(value))
    }

    /// Symmetric noise is larger along `u`, by (k-1) u uᵀ. The formulas add that themselves, so this
    /// takes it out of measured `variances`.
    pub(crate) fn separate_echo(&self, variances: &mut [f64], u: &[f64]) {
        if self.model.missing == Missing::None {
            let along = self.coherence() - 1.0;
            variances.iter_mut().zip(u).for_each(|(variance, u)| *variance /= 1.0 + along * u * u);
        }
    }

    pub(crate) fn order(&self) -> usize {
        self.model.shape.order()
    }

    /// Whether the noise is nearer to symmetric than to independent.
    pub(crate) fn is_symmetric(&self) -> bool {
        self.symmetry > 0.5
    }

    /// How many times as large the variance of Z[u^k] is as that of an entry of Z[u^(k-1)].
    pub(crate) fn coherence(&self) -> f64 {
        1.0 + self.symmetry * (self.order() - 1) as f64
    }

    /// The rows of the folded tensor in which each free entry stands.
    fn copies(&self) -> f64 {
        if self.model.structure.symmetric { self.order() as f64 } else { 1.0 }
    }

    /// The variance of one entry, over D_i.
    fn entry_ratio(&self) -> f64 {
        self.copies() / self.model.structure.copies as f64
    }

    /// The standard deviation of one entry, where D_i is `variance`.
    pub(crate) fn entry_sd(&self, variance: f64) -> f64 {
        (variance * self.entry_ratio()).sqrt()
    }

    /// The entries that are left to show the noise, once so many `spikes` are fitted.
    pub(crate) fn freedom(&self, spikes: usize) -> f64 {
        // The spikes of a matrix may be turned into each other without changing it.
        let turns = if self.order() == 2 { spikes * spikes.saturating_sub(1) / 2 } else { 0 };
        (self.free_entries + turns as f64 - (spikes * self.side) as f64).max(0.0)
    }

    /// The factor that restores the noise which so many `spikes` have absorbed, on average.
    fn restoring(&self, spikes: usize) -> f64 {
        self.free_entries / self.freedom(spikes).max(1.0)
    }

    /// For each row that has noise: its number, its energy, and the square of the entries that carry
    /// most of that. For counts of rare events, that is the square of one event.
    pub(crate) fn typical_squares(
        &self,
        residual: &Residual,
    ) -> impl Iterator<Item = (usize, f64, f64)> {
        let rows =
            self.over_occupied(residual.squares.iter().zip(&residual.fourth_powers).enumerate());
        rows.filter(|(_, (squares, _))| **squares > 0.0)
            .map(|(i, (&squares, fourths))| (i, squares, fourths / squares))
    }

    /// The entries of a row that carry noise.
    fn columns(&self) -> f64 {
        self.free_entries * self.copies() / self.side as f64
    }

    /// The mean D_i, where so many `spikes` leave `energy`.
    pub(crate) fn pooled(&self, energy: f64, spikes: usize) -> f64 {
        self.known.unwrap_or(energy.max(0.0) / (self.copies() * self.freedom(spikes).max(1.0)))
    }

    /// The |λ| that noise of one variance is unlikely to reach.
    pub(crate) fn pooled_floor(&self, energy: f64, spikes: usize) -> f64 {
        let variance = self.pooled(energy, spikes) * self.model.observed_share();
        self.floor(NoiseMoments::uniform(self.side as f64, variance, false), spikes)
    }

    /// The |λ| that `noise` is unlikely to reach, where it is estimated beside so many `spikes`.
    pub(crate) fn floor(&self, noise: NoiseMoments, spikes: usize) -> f64 {
        let peak =
            GROUND_STATES[self.order() - 2] * noise.total.sqrt() + margin() * noise.along.sqrt();
        // A low estimate must meet a high peak to do harm, so it needs only half the margin.
        let low = match self.known {
            Some(_) => 1.0,
            None => MeanSquare::new(2.0 / self.freedom(spikes)).quantile(-margin() / 2.0),
        };
        match self.side {
            0 => 0.0,
            _ if low > 0.0 => peak * (self.coherence() / low).sqrt(),
            _ => f64::INFINITY,
        }
    }
}
