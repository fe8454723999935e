//! A tensor given by a list of its cells: its folded rows, and its terms.

use std::{collections::HashMap, ops::Range};

use rayon::prelude::*;
use tensor_core::{Columns, Element, Indices, MAX_ORDER, Shape, orderings};

use super::{
    bands::Bands,
    buckets::{Buckets, Entry},
    listing::Listing,
    survey,
};
use crate::{
    error::Cause,
    symmetry::{Finding, Symmetrize, Symmetry},
};

#[derive(Debug)]
pub(crate) struct Sparse {
    entries: Buckets,
    pub(crate) shape: Shape,
    pub(crate) finding: Finding,
}

impl Sparse {
    pub(crate) fn new(mut listing: Listing, symmetrize: Symmetrize) -> Result<Self, Cause> {
        let finding = survey::judge(&mut listing, symmetrize)?;
        Ok(Self { entries: listing.entries, shape: listing.shape, finding })
    }

    /// Fills `rows`, and returns the largest magnitude listed.
    pub(crate) fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        symmetrize: bool,
        out: &mut [T],
    ) -> Result<f64, Cause> {
        let (stride, columns) = (self.shape.stride(), Columns::new(self.shape));
        out.par_chunks_mut(stride).for_each(|row| row.fill(T::zeroed()));
        let mut bands = Bands::new(rows.clone(), stride, rayon::current_num_threads());
        let turns = self.turns(symmetrize);
        self.entries.visit(|entries| {
            bands.add(entries, out, |entry, terms| {
                self.share_out(entry, turns, &rows, |row, later, term| {
                    let later: Indices = later.iter().map(|&j| j as usize).collect();
                    terms.push(row, columns.position(&later), T::from_f64(scale * term));
                });
            });
        })?;
        Ok(self.entries.largest)
    }

    /// The values of these `cells`; `None` for an ordering of an edge other than the one listed.
    pub(crate) fn entries(&self, cells: &[Vec<usize>]) -> Result<Vec<Option<f64>>, Cause> {
        let packed = || cells.iter().map(|cell| Entry::new(cell, 0, 0.0).cell());
        let unlisted = (self.finding.symmetry != Symmetry::ListedOnce).then_some(0.0);
        let mut values: HashMap<_, _> = packed().map(|cell| (cell, unlisted)).collect();
        self.entries.visit(|entries| {
            for entry in entries {
                if let Some(value) = values.get_mut(&entry.cell()) {
                    *value.get_or_insert(0.0) += entry.value;
                }
            }
        })?;
        Ok(packed().map(|cell| values[&cell]).collect())
    }

    /// The rows in which each listed cell stands. A symmetrised one is shared out among its modes, each
    /// of which takes a turn as the first.
    fn turns(&self, symmetrize: bool) -> usize {
        if symmetrize { self.shape.order() } else { 1 }
    }

    /// The number of terms that [`visit`](Self::visit) gives.
    pub(crate) fn terms(&self, symmetrize: bool) -> u64 {
        self.entries.nonzeros * self.turns(symmetrize) as u64
    }

    /// Calls `add` with the row, the later indices and the value of each term that is not zero.
    pub(crate) fn visit(
        &self,
        symmetrize: bool,
        add: &mut dyn FnMut(usize, &[u32], f64),
    ) -> Result<(), Cause> {
        let (turns, rows) = (self.turns(symmetrize), 0..self.shape.n());
        self.entries.visit(|entries| {
            let nonzeros = entries.iter().filter(|entry| entry.value != 0.0);
            nonzeros.for_each(|entry| self.share_out(entry, turns, &rows, &mut *add));
        })
    }

    /// Calls `add` with each term that `entry` adds to `rows`.
    #[inline]
    fn share_out(
        &self,
        entry: &Entry,
        turns: usize,
        rows: &Range<usize>,
        mut add: impl FnMut(usize, &[u32], f64),
    ) {
        let (order, set) = (self.shape.order(), &entry.set);
        let copied = self.finding.symmetry == Symmetry::ListedOnce;
        let weight =
            if copied { orderings(&entry.sorted(order)) as f64 } else { 1.0 } / turns as f64;
        for own in entry.places(order).take(turns) {
            if rows.contains(&(set[own] as usize)) {
                let later: [u32; MAX_ORDER - 1] =
                    std::array::from_fn(|place| set[place + usize::from(place >= own)]);
                add(set[own] as usize, &later[..order - 1], entry.value * weight);
            }
        }
    }
}
