//! Unfolds the rows into fibres, for a [`FibrePass`].

use rayon::prelude::*;

use super::contraction::PARALLEL_WORK;
use crate::{
    Columns, Element, FibrePass, Instructions, add_scaled,
    folded::{ranges::pieces, streaming::Block},
    multiply, orderings, scale,
};

/// Enough tasks for any node's threads, and few enough that their shared results take little memory.
const TASKS: usize = 128;
/// A pass takes about as long over an entry as over this many multiplications.
const ENTRY_COST: usize = 64;

pub(crate) struct Sweep<'a> {
    pub(crate) columns: &'a Columns,
    pub(crate) scales: &'a [f64],
    pub(crate) instructions: Instructions,
    pub(crate) pass: &'a dyn FibrePass,
}

impl Sweep<'_> {
    /// Adds the rows of `block` to the `results`.
    pub(crate) fn add_block<T: Element>(&self, block: Block<'_, T>, results: &mut [f64]) {
        let (width, rows) = (self.pass.own(), block.rows());
        let (own, shared) = results.split_at_mut(self.scales.len() * width);
        let height =
            rows.len().div_ceil(TASKS).max(PARALLEL_WORK.div_ceil(ENTRY_COST * block.stride()));
        let mut left = &mut own[rows.start * width..];
        let tasks: Vec<_> = pieces(rows, height)
            .map(|band| (left.split_off_mut(..band.len() * width).unwrap_or_default(), band))
            .collect();
        let parts: Vec<_> = (tasks.into_par_iter().with_max_len(1))
            .map(|(own, band)| {
                let mut shared = vec![0.0; self.pass.shared()];
                for (place, row) in band.enumerate() {
                    let fibres = |tuple: &[usize], out: &mut [f64]| {
                        self.instructions.run(
                            #[inline(always)]
                            || self.unfold(block.row(row), self.scales[row], tuple, out),
                        );
                    };
                    self.pass.add_slab(
                        row,
                        &fibres,
                        &mut own[place * width..][..width],
                        &mut shared,
                    );
                }
                shared
            })
            .collect();
        parts.iter().for_each(|part| add_scaled(shared, 1.0, part));
    }

    /// Writes the fibre of `row` at `tuple`, where the row's own scale is `factor`.
    #[inline(always)]
    fn unfold<T: Element>(&self, row: &[T], factor: f64, tuple: &[usize], out: &mut [f64]) {
        self.columns.gather(row, tuple, out);
        let factor = tuple.iter().fold(factor, |factor, &j| factor * self.scales[j]);
        scale(out, factor / (orderings(tuple) * self.columns.degree()) as f64);
        multiply(out, self.scales);
        // An index that stands twice has fewer orderings.
        for alike in tuple.chunk_by(|a, b| a == b) {
            out[alike[0]] *= (alike.len() + 1) as f64;
        }
    }
}
