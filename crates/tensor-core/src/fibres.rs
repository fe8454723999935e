//! Passes that are rare enough to be written once, for any dense storage, a fibre at a time.

pub(crate) mod batch;
mod examination;
mod passes;

use itertools::Itertools;

pub use self::batch::{Batch, Lines};
pub(crate) use self::{
    examination::examine,
    passes::{Cubes, LargestEntries, Step},
};
use crate::{Data, Element, Error, Missing, Rest, add_scaled};

/// Writes a batch of the fibres X̄[i, c, ·] of one slab i, times a factor, each into its line.
pub type Fibres<'a, T = f64> = dyn Fn(&Batch, f64, &mut Lines<T>) + 'a;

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

/// Shows `visit` each tuple c of a slab, with its fibre.
#[inline(always)]
fn for_each_fibre(
    (n, order): (usize, usize),
    fibres: &Fibres<'_>,
    mut visit: impl FnMut(&[usize], &mut [f64]),
) {
    let mut lines = Lines::for_batches(n, order);
    for batch in Batch::all(n, order) {
        fibres(&batch, 1.0, &mut lines);
        for (tuple, line) in batch.tuples().zip(lines.iter_mut()) {
            visit(&tuple, &mut line[..n]);
        }
    }
}

impl Rest<'_> {
    /// Turns the `fibre` X̄[`slab`, `tuple`, ·] into that of R.
    #[inline(always)]
    fn subtract(&self, slab: usize, tuple: &[usize], fibre: &mut [f64]) {
        for (beta, u) in self.spikes.iter() {
            add_scaled(fibre, tuple.iter().fold(-beta * u[slab], |factor, &j| factor * u[j]), u);
        }
        self.clear_missing(slab, tuple, fibre);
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
        let fibres = |batch: &Batch, factor: f64, lines: &mut Lines<f64>| {
            let cells = &cells[batch.first.iter().fold(0, |first, j| (first + j) * n)..];
            for (line, fibre) in lines.iter_mut().zip(cells.chunks(n)).take(batch.count) {
                line.iter_mut().zip(fibre).for_each(|(x, cell)| *x = factor * cell);
            }
        };
        pass.add_slab(slab, &fibres, &mut own[slab * pass.own()..][..pass.own()], shared);
    }
    Ok(results)
}
