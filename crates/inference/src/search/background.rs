//! A constant background that is too weak to be a component, but biases the spikes that overlap it.
//!
//! Its direction is not searched for, so it shows far below the floor. In a matrix it is part of the
//! eigenvectors, and biases nothing.

use itertools::Itertools;
use power_iter::Deflated;
use tensor_core::{Error, Operator, Spikes, Vectors, dot, multiply, normalize};

use super::{Observed, Search, round::related};
use crate::{
    IntervalKind, Phase,
    chance::{NEGLIGIBLE, margin},
};

impl Search<'_> {
    /// The background in what the `spikes` leave, if it shows and bears on them.
    pub(super) fn background(&self, on: &mut Observed, spikes: &Spikes) -> Result<Spikes, Error> {
        let (mut background, k) = (self.spikes(&[]), self.order() as i32);
        let mut flat = self.noise.occupied.iter().map(|&is| f64::from(is)).collect_vec();
        self.state.frame.scales.iter().for_each(|scales| multiply(&mut flat, scales));
        normalize(&mut flat);
        let is_checked =
            self.options.checks_the_model() && self.options.intervals == IntervalKind::Calibrated;
        if k == 2 || !is_checked || !spikes.vectors.iter().any(|u| related(u, &flat)) {
            return Ok(background);
        }
        self.pause(on.observer, on.data, Phase::Measuring)?;
        let (operator, mut image) = (&mut self.stepping(on.data, false), Vectors::default());
        Deflated { operator, spikes, missing: self.model.missing }
            .apply(&Vectors::from_rows(self.n(), [&flat[..]]), &mut image)?;

        // The spikes have taken up its part along them, and the parts along their turns.
        let (mut left, mut turns) = (1.0, 0.0);
        for overlap in spikes.vectors.iter().map(|u| dot(u, &flat)) {
            turns += f64::from(k) * overlap.powi(2 * k - 2) * (1.0 - overlap * overlap);
            left -= overlap.powi(2 * k);
        }
        let (left, share, coherence) = (left - turns, self.observed(&flat), self.noise.coherence());
        // Unless the noise is symmetric, the turns answered that of the first mode alone.
        let exposure = share * (coherence * left + (f64::from(k) - coherence) * turns);
        let (seen, variance) =
            (dot(&image[0], &flat), exposure * self.judgement().pooled_variance());
        // It only widens an interval, so half the margin will do, unless chance would widen that greatly.
        let cut = if left > NEGLIGIBLE { margin() / 2.0 } else { margin() };
        if left > f64::EPSILON.sqrt() && seen.abs() > cut * variance.sqrt() {
            background.push(seen / (share * left), &flat);
        }
        Ok(background)
    }
}
