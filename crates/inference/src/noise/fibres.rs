//! What some spikes leave of a slab, a fibre at a time.

use itertools::Itertools;
use tensor_core::{Fibres, Missing, Spikes, add_scaled};

use super::NoiseModel;

/// The most numbers that one sweep should return.
pub(super) const SWEEP_RESULTS: usize = 1 << 21;

/// R = X - `spikes`, which counts as zero in the missing cells.
#[derive(Clone, Copy)]
pub(crate) struct Rest<'a> {
    pub(crate) noise: &'a NoiseModel,
    pub(crate) spikes: &'a Spikes,
}

impl Rest<'_> {
    pub(super) fn n(&self) -> usize {
        self.noise.model.shape.n()
    }

    /// The sorted tuples c that name the fibres R[i, c, ·] of a slab.
    pub(super) fn tuples(&self) -> impl Iterator<Item = Vec<usize>> {
        (0..self.n()).combinations_with_replacement(self.noise.order() - 2)
    }

    /// Turns the `fibre` X[`slab`, `tuple`, ·] into that of R.
    #[inline(always)]
    pub(super) fn subtract(&self, slab: usize, tuple: &[usize], fibre: &mut [f64]) {
        for (beta, u) in self.spikes.iter() {
            add_scaled(fibre, tuple.iter().fold(-beta * u[slab], |factor, &j| factor * u[j]), u);
        }
        if self.noise.model.missing == Missing::Repeated {
            if tuple.contains(&slab) || Missing::Repeated.contains(tuple) {
                fibre.fill(0.0);
            }
            tuple.iter().chain([&slab]).for_each(|&j| fibre[j] = 0.0);
        }
    }

    /// Writes the fibre R[`slab`, `tuple`, ·].
    #[inline(always)]
    pub(super) fn read(&self, fibres: &Fibres<'_>, slab: usize, tuple: &[usize], out: &mut [f64]) {
        fibres(tuple, out);
        self.subtract(slab, tuple, out);
    }
}
