//! A tensor given by a list of its cells: what the list means, and its folded rows.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Columns, Element, Indices, Shape, orderings};

use crate::{
    Cause, LineProblem, Symmetrize, Symmetry,
    buckets::{Buckets, Entry, unpack},
    symmetry::{self, Finding},
    tns::Listing,
};

/// A mode counts as shorter than the others if cells placed at random would all miss its last
/// indices with a probability below this.
const SHORT_MODE: f64 = 1e-6;
/// The cells, in whole sets, from which a partial symmetry is judged: a few milliseconds' work.
const SAMPLE: usize = 1 << 14;

#[derive(Debug)]
pub(crate) struct Sparse {
    entries: Buckets,
    pub(crate) shape: Shape,
    pub(crate) finding: Finding,
}

/// What the sets of indices seen so far have in common.
struct Survey {
    /// No set is listed in two orders.
    once: bool,
    /// The first line whose indices have another order.
    first_edge: Option<u64>,
}

impl Sparse {
    pub(crate) fn new(listing: Listing, symmetrize: Symmetrize) -> Result<Self, Cause> {
        let Listing { entries, count, sides, has_header } = listing;
        let (order, n) = (sides.len(), sides.iter().copied().max().unwrap_or(0) as usize);
        let shape = Shape::new(n, order)?;
        let mut survey = Survey { once: true, first_edge: None };
        // Only sets whose orderings differ in value tell one permutation from another.
        let mut most_uneven = Vec::new();
        for number in 0..entries.count() {
            let mut bucket = entries.read(number)?;
            bucket.par_sort_unstable_by_key(|entry| {
                u128::from(entry.set) << 64 | u128::from(entry.cell)
            });
            let mut uneven = Vec::new();
            for set in bucket.chunk_by(|a, b| a.set == b.set) {
                if !survey.is_even(set, order)? {
                    uneven.extend(set.iter().filter(|entry| entry.value != 0.0));
                }
            }
            if uneven.len() > most_uneven.len() {
                most_uneven = uneven;
            }
        }
        let finding = match survey.first_edge.filter(|_| survey.once) {
            _ if most_uneven.is_empty() => Finding::complete(Symmetry::Full, order),
            None => partial_symmetry(&most_uneven, order)?,
            Some(_) if symmetrize == Symmetrize::Always => {
                Finding::complete(Symmetry::ListedOnce, order)
            }
            Some(line) => return Err(LineProblem::ListedOnce.on(line)),
        };
        // Sorted indices, as in a list of edges, reach less far in the early modes.
        let is_short = |&side: &u64| (side as f64 / n as f64).powf(count as f64) < SHORT_MODE;
        if finding.symmetry != Symmetry::ListedOnce && !has_header && sides.iter().any(is_short) {
            return Err(Cause::Reach { reach: sides, n });
        }
        Ok(Self { entries, shape, finding })
    }

    /// Fills `rows`, and returns the largest magnitude listed.
    pub(crate) fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        symmetrize: bool,
        out: &mut [T],
    ) -> Result<f64, Cause> {
        let (order, stride) = (self.shape.order(), self.shape.stride());
        let columns = Columns::new(self.shape);
        out.par_chunks_mut(stride).for_each(|row| row.fill(T::zeroed()));
        // A symmetrised cell is shared out among its modes, each of which takes a turn as the first.
        let turns = if symmetrize { order } else { 1 };
        let height = rows.len().div_ceil(rayon::current_num_threads());
        let mut largest = 0.0;
        for number in 0..self.entries.count() {
            let entries = self.entries.read(number)?;
            largest = entries.iter().fold(largest, |largest, entry| entry.value.abs().max(largest));
            out.par_chunks_mut(height * stride).enumerate().for_each(|(band, out)| {
                let first = rows.start + band * height;
                let rows = first..first + out.len() / stride;
                for entry in &entries {
                    for row in
                        unpack(entry.cell, order).take(turns).filter(|row| rows.contains(row))
                    {
                        let mut set: Indices = unpack(entry.set, order).collect();
                        let copied = self.finding.symmetry == Symmetry::ListedOnce;
                        let weight =
                            if copied { orderings(&set) as f64 } else { 1.0 } / turns as f64;
                        set.remove(set.partition_point(|&index| index < row));
                        out[(row - first) * stride + columns.position(&set)] +=
                            T::from_f64(scale * entry.value * weight);
                    }
                }
            });
        }
        Ok(largest)
    }
}

impl Survey {
    /// Takes in the entries of one set of indices, sorted by cell, and tells whether all
    /// its orderings have one value.
    fn is_even(&mut self, set: &[Entry], order: usize) -> Result<bool, Cause> {
        if let Some([a, b]) = set.array_windows().find(|[a, b]| a.cell == b.cell) {
            return Err(LineProblem::Repeated(a.line.min(b.line)).on(a.line.max(b.line)));
        }
        let Entry { line, value, .. } = set[0];
        let cells = orderings(&unpack(set[0].set, order).collect::<Indices>());
        self.once &= set.len() == 1;
        if cells > 1 {
            self.first_edge = Some(self.first_edge.map_or(line, |first| first.min(line)));
        }
        Ok(set.iter().all(|entry| entry.value == value) && (set.len() == cells || value == 0.0))
    }
}

/// The symmetry of a tensor that is not exactly symmetric, from the sorted nonzeros of some sets.
fn partial_symmetry(bucket: &[Entry], order: usize) -> Result<Finding, Cause> {
    let sets = bucket.chunk_by(|a, b| a.set == b.set);
    let spread = sets.step_by(bucket.len() / SAMPLE + 1).flatten();
    let sample = spread.map(|entry| (unpack(entry.cell, order).collect(), entry.value)).collect();
    let get = |indices: &[usize]| {
        let Entry { set, cell, .. } = Entry::new(indices, 0, 0.0);
        let place = bucket.binary_search_by_key(&(set, cell), |entry| (entry.set, entry.cell));
        Ok(place.map_or(0.0, |place| bucket[place].value))
    };
    Ok(match symmetry::of_sample(sample, order, 0.0, get)? {
        Finding { symmetry: Symmetry::Full, .. } => Finding::complete(Symmetry::Rounded, order),
        partial => partial,
    })
}
