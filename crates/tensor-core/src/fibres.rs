//! Passes that are rare enough to be written once, for any dense storage, a fibre at a time.

mod examination;
mod passes;

use itertools::Itertools;

pub(crate) use self::{
    examination::examine,
    passes::{Cubes, LargestEntries, Step},
};
use crate::{Data, Element, Error, Indices, Missing, Rest, add_scaled};

/// Writes the n cells X̄[i, c, ·] of one slab i, for the k - 2 rising indices c that it is given.
pub type Fibres<'a, T = f64> = dyn Fn(&[usize], &mut [T]) + 'a;

/// Sums that a storage takes over its slabs, in any order and on any threads.
///
/// The results are those of one slab after another, and then the shared ones. All begin at zero.
pub trait FibrePass<T = f64>: Sync {
    /// The number of results that each slab has to itself.
    fn own(&self) -> usize;

    /// The number of results that all slabs add to.
    fn shared(&self) -> usize;

    /// Writes the `own` results of slab `slab`, and adds to the `shared` ones.
    fn add_slab(&self, slab: usize, fibres: &Fibres<'_, T>, own: &mut [f64], shared: &mut [f64]);
}

/// The sorted tuples c that name the fibres X̄[i, c, ·] of a slab.
fn tuples(n: usize, order: usize) -> impl Iterator<Item = Indices> {
    let next = move |tuple: &Indices| {
        let (mut next, place) = (tuple.clone(), tuple.iter().rposition(|&j| j + 1 < n)?);
        next[place..].fill(tuple[place] + 1);
        Some(next)
    };
    std::iter::successors(Some((2..order).map(|_| 0).collect()), next)
}

impl Rest<'_> {
    /// Turns the `fibre` X̄[`slab`, `tuple`, ·] into that of R.
    #[inline(always)]
    fn subtract(&self, slab: usize, tuple: &[usize], fibre: &mut [f64]) {
        for (factor, u) in self.factors(slab, tuple).zip(self.spikes.vectors.iter()) {
            add_scaled(fibre, factor, u);
        }
        self.clear_missing(slab, tuple, fibre);
    }

    /// The multiple of each spike's vector that takes it out of that fibre.
    #[inline(always)]
    fn factors(&self, slab: usize, tuple: &[usize]) -> impl Iterator<Item = f64> {
        (self.spikes.iter())
            .map(move |(beta, u)| tuple.iter().fold(-beta * u[slab], |factor, &j| factor * u[j]))
    }

    #[inline(always)]
    fn clear_missing<T: Element>(&self, slab: usize, tuple: &[usize], fibre: &mut [T]) {
        if self.missing == Missing::Repeated {
            if tuple.contains(&slab) || Missing::Repeated.contains(tuple) {
                fibre.fill(T::zeroed());
            }
            tuple.iter().chain([&slab]).for_each(|&j| fibre[j] = T::zeroed());
        }
    }
}

pub(crate) fn sweep_cells(
    data: &mut (impl Data + ?Sized),
    pass: &dyn FibrePass,
) -> Result<Vec<f64>, Error> {
    let (n, order) = (data.info().shape.n(), data.order());
    let mut results = vec![0.0; n * pass.own() + pass.shared()];
    let (own, shared) = results.split_at_mut(n * pass.own());
    for slab in 0..n {
        let modes = (0..order).map(|mode| if mode == 0 { slab..slab + 1 } else { 0..n });
        let cells = data.cells(&modes.multi_cartesian_product().concat())?;
        let fibres = |tuple: &[usize], out: &mut [f64]| {
            out.copy_from_slice(&cells[tuple.iter().fold(0, |first, j| (first + j) * n)..][..n]);
        };
        pass.add_slab(slab, &fibres, &mut own[slab * pass.own()..][..pass.own()], shared);
    }
    Ok(results)
}
