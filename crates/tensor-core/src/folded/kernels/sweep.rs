//! Unfolds the rows into fibres, for a [`FibrePass`].

mod gather;

use std::cell::RefCell;

use itertools::izip;
use rayon::prelude::*;

use self::gather::Gathered;
use super::contraction::PARALLEL_WORK;
use crate::{
    Columns, Element, FibrePass, Instructions, add_scaled,
    element::Entry,
    folded::{ranges::pieces, streaming::Block},
    orderings,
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
        let scales: Vec<T> = self.scales.iter().map(|&d| T::from_f64(d)).collect();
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
                    let gathered = RefCell::new(Gathered::new(self.columns, block.row(row)));
                    let fibres = |tuple: &[usize], out: &mut [T]| {
                        self.instructions.run(
                            #[inline(always)]
                            || {
                                let gathered = &mut gathered.borrow_mut();
                                self.unfold(
                                    gathered.fibre(tuple),
                                    (factors[row], &scales),
                                    tuple,
                                    out,
                                );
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

    /// Writes the fibre at `tuple` from its folded `entries`, in a row that has this `factor`.
    #[inline(always)]
    fn unfold<E: Entry>(
        &self,
        entries: &[E],
        (factor, scales): (f64, &[T]),
        tuple: &[usize],
        out: &mut [T],
    ) {
        let factor = tuple.iter().fold(factor, |factor, &j| factor * self.scales[j]);
        let factor = T::from_f64(factor / (orderings(tuple) * self.columns.degree()) as f64);
        for (out, entry, &scale) in izip!(&mut *out, entries, scales) {
            *out = T::from_f64(entry.value().into()) * factor * scale;
        }
        // An index that stands twice has fewer orderings.
        for alike in tuple.chunk_by(|a, b| a == b) {
            out[alike[0]] = out[alike[0]] * T::from_f64((alike.len() + 1) as f64);
        }
    }
}
