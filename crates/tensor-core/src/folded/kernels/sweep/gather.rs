//! The entries of a folded row that make up a batch of fibres.
//!
//! Those before the last index of a fibre's tuple lie far apart. But next to each lie those of the
//! following fibres, so a batch is gathered for the price of one.

use bytemuck::Pod;

use crate::{Batch, Columns, Indices, fibres::batch::BATCH};

/// The fibres whose entries the compiler can pick apart in whole registers.
const GROUP: usize = 4;

pub(super) struct Gathered<'a, E> {
    columns: &'a Columns,
    width: usize,
    /// For one group after another, the entries of its fibres side by side.
    groups: Vec<[E; GROUP]>,
    fibres: Vec<E>,
}

impl<'a, E: Pod> Gathered<'a, E> {
    /// For fibres that are padded to this `width`.
    pub(super) fn new(columns: &'a Columns, width: usize) -> Self {
        let height = if columns.degree() == 1 { 1 } else { BATCH };
        let groups = vec![[E::zeroed(); GROUP]; height / GROUP * width];
        Self { columns, width, groups, fibres: vec![E::zeroed(); height * width] }
    }

    /// For each tuple of the `batch` and each index j, the entry of `row` in the column of both.
    #[inline(always)]
    pub(super) fn fibres(&mut self, row: &[E], batch: &Batch) -> &[E] {
        let (n, width) = (self.columns.n(), self.width);
        let Some(&first) = batch.first.last() else {
            self.fibres[..n].copy_from_slice(&row[..n]);
            return &self.fibres;
        };
        self.gather_before(row, batch, first);
        // From its own last index on, each fibre lies in one piece, and the next one follows it.
        let repeated: Indices = batch.first.iter().copied().chain([first]).collect();
        let mut pieces = &row[self.columns.position(&repeated)..];
        let fibres = &mut self.fibres[..batch.count * width];
        for (place, last) in (first..first + batch.count).enumerate() {
            let piece;
            (piece, pieces) = pieces.split_at(n - last);
            let (fibre, later) = fibres[place * width..].split_at_mut(width);
            fibre[last..n].copy_from_slice(piece);
            for (next, &entry) in piece[1..batch.count - place].iter().enumerate() {
                later[next * width + last] = entry;
            }
        }
        fibres
    }

    /// Writes the entries before `first`, the last index of the batch's first tuple.
    #[inline(always)]
    fn gather_before(&mut self, row: &[E], batch: &Batch, first: usize) {
        let (a, rest) = self.groups.split_at_mut(self.width);
        let (b, rest) = rest.split_at_mut(self.width);
        let (c, d) = rest.split_at_mut(self.width);
        let (a, b, c, d) = (&mut a[..first], &mut b[..first], &mut c[..first], &mut d[..first]);
        self.columns.insertions(
            &batch.first,
            0..first,
            #[inline(always)]
            |j, column| {
                let entries = row[column..].first_chunk().copied().unwrap_or_else(|| {
                    let mut short = [E::zeroed(); BATCH];
                    short[..batch.count].copy_from_slice(&row[column..][..batch.count]);
                    short
                });
                let entries = entries.as_chunks().0;
                [a[j], b[j], c[j], d[j]] = [entries[0], entries[1], entries[2], entries[3]];
            },
        );

        // Whole registers are picked. The caller overwrites what lies between `first` and n.
        let (width, picked) = (self.width, first.next_multiple_of(2 * BATCH));
        let groups = self.groups.chunks(width).take(batch.count.div_ceil(GROUP));
        for (group, fibres) in groups.zip(self.fibres.chunks_mut(GROUP * width)) {
            let (a, rest) = fibres.split_at_mut(width);
            let (b, rest) = rest.split_at_mut(width);
            let (c, d) = rest.split_at_mut(width);
            for (entries, a, b, c, d) in itertools::izip!(&group[..picked], a, b, c, d) {
                [*a, *b, *c, *d] = *entries;
            }
        }
    }
}
