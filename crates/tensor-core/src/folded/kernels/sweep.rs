//! Unfolds the rows into fibres, for a [`FibrePass`].

mod gather;

use std::cell::RefCell;

use itertools::izip;
use rayon::prelude::*;

use self::gather::Gathered;
use super::contraction::PARALLEL_WORK;
use crate::{
    Batch, Columns, Element, FibrePass, Instructions, Lines, Vectors, add_scaled,
    element::Entry,
    folded::{ranges::pieces, streaming::Block},
};

/// Enough tasks for any node's threads, and few enough that their shared results take little memory.
const TASKS: usize = 128;
/// A pass takes about as long over an entry as over this many multiplications.
const ENTRY_COST: usize = 64;

pub(crate) struct Sweep<'a, T> {
    pub(crate) columns: &'a Columns,
    pub(crate) scales: &'a [f64],
    pub(crate) instructions: Instructions,
    pub(crate) pass: &'a dyn FibrePass<T>,
}

impl<T: Element> Sweep<'_, T> {
    /// The results before any row is added.
    pub(crate) fn zeros(&self) -> Vec<f64> {
        vec![0.0; self.scales.len() * self.pass.own() + self.pass.shared()]
    }

    /// Adds the rows of `block`, which have these `factors`, to the `results`.
    pub(crate) fn add_block<E: Entry>(
        &self,
        block: Block<'_, E>,
        factors: &[f64],
        results: &mut [f64],
    ) {
        let scales = Lines::of(&Vectors::from_rows(self.scales.len(), [self.scales]));
        let scales = scales.all();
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
                let gathered = RefCell::new(Gathered::new(self.columns, scales.len()));
                for (place, row) in band.enumerate() {
                    let fibres = |batch: &Batch, factor: f64, lines: &mut Lines<T>| {
                        self.instructions.run(
                            #[inline(always)]
                            || {
                                let gathered = &mut gathered.borrow_mut();
                                let entries = gathered.fibres(block.row(row), batch);
                                self.unfold(entries, (factor * factors[row], scales), batch, lines);
                            },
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

    /// Writes a `batch` of fibres from their folded `entries`, in a row that has this `factor`.
    #[inline(always)]
    fn unfold<E: Entry>(
        &self,
        entries: &[E],
        (factor, scales): (f64, &[T]),
        batch: &Batch,
        lines: &mut Lines<T>,
    ) {
        let factors = batch.products(factor / self.columns.degree() as f64, self.scales);
        let each =
            izip!(lines.iter_mut(), entries.chunks(scales.len()), factors, batch.orderings());
        for (place, (line, entries, factor, cells)) in each.enumerate() {
            let factor = T::from_f64(factor / cells);
            for (out, entry, &scale) in izip!(&mut *line, entries, scales) {
                *out = T::from_f64(entry.value().into()) * factor * scale;
            }
            // An index that stands twice has fewer orderings.
            let Some((&last, prefix)) = batch.first.split_last() else { continue };
            let (mut before, mut times) = (usize::MAX, 0.0);
            for j in prefix.iter().copied().chain([last + place]) {
                times = if j == before { times + 1.0 } else { 1.0 };
                line[j] =
                    T::from_f64(entries[j].value().into() * (times + 1.0)) * factor * scales[j];
                before = j;
            }
        }
    }
}
