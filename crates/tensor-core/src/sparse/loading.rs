//! Where the entries come from, which rank gets which, and the memory that takes.

use std::{ops::Range, sync::OnceLock, time::Instant};

use rayon::prelude::*;

use super::{Sparse, SparseTensor};
use crate::{
    Amendment, Communicator, Error, Info, Layout, Missing, Shape, Storage, Structure, agree,
    folded::unit_for, largest_magnitude,
};

/// An entry takes several times as long in a sparse pass, so that must be this many times smaller.
const CLEARLY: f64 = 4.0;
/// Folded rows of up to so many bytes are passed over in a moment, however few their entries.
const SMALL_BYTES: f64 = 32e6;
/// Kept free for the program, and for the buffers of a source.
const RESERVE: u64 = 128 << 20;

/// Something that lists what a tensor's cells add to its folded rows.
pub trait EntrySource: Sync {
    /// The shape of the tensor. Its side must be below 2³².
    fn shape(&self) -> Shape;

    /// Its symmetry.
    fn structure(&self) -> Structure;

    /// About how many terms there are, and no fewer.
    fn terms(&self) -> u64;

    /// Calls `add` with each term: its row, its later indices in rising order, and its value. Terms of
    /// one entry add up. Their order must be the same in each call, and on each rank.
    fn visit(&self, add: &mut dyn FnMut(usize, &[u32], f64)) -> Result<(), Error>;

    /// Whether the sparse storage is clearly smaller than the folded one, and that is not small.
    fn is_sparse(&self) -> bool {
        let (n, degree) = (self.shape().n(), self.shape().order() - 1);
        let folded = (n * size_of::<f64>()) as f64 * Missing::None.observed_sets(n, degree);
        folded > SMALL_BYTES.max(CLEARLY * (self.terms() * entry_bytes(self.shape())) as f64)
    }
}

/// The most that an entry takes: its indices, its sum, and its place in each fibre that it shares.
fn entry_bytes(shape: Shape) -> u64 {
    (size_of::<f64>() + (shape.order() - 1) * 3 * size_of::<u32>()) as u64
}

/// The rows of `part` of `parts`, which have about as many entries each, if the rows' entries begin at
/// these `starts`.
pub(super) fn balanced(starts: &[usize], part: usize, parts: usize) -> Range<usize> {
    let rows = starts.len() - 1;
    let first = |part: usize| match part == parts {
        true => rows,
        false => starts[..rows].partition_point(|&start| start * parts < part * starts[rows]),
    };
    first(part)..first(part + 1)
}

impl Layout {
    /// The plan for the entries of `source`, split over `ranks` that each work on so many `vectors`.
    /// Nothing is allocated, and nothing streamed: a tensor that does not fit is refused.
    pub fn plan_sparse(
        source: &dyn EntrySource,
        storage: &Storage,
        ranks: usize,
        vectors: usize,
    ) -> Result<Self, Error> {
        let (n, limit) = (source.shape().n(), storage.memory_limit.unwrap_or(u64::MAX));
        let entries = source.terms() * entry_bytes(source.shape());
        let vectors = (n * size_of::<f64>()) as u64 * vectors as u64;
        let (share, fixed) = (entries.div_ceil(ranks as u64), vectors + RESERVE.min(limit / 2));
        if share + fixed > limit {
            return Err(Error::SparseMemory {
                limit,
                entries: share,
                vectors: vectors + RESERVE,
                n,
            });
        }
        Ok(Self {
            row_bytes: entries.div_ceil(n as u64),
            resident_rows: n.div_ceil(ranks),
            streamed_rows: 0,
            block_rows: 0,
            bytes_per_rank: share + fixed,
            ranks_to_hold_all: entries.div_ceil((limit - fixed).max(1)).max(1) as usize,
            sparse: true,
            rough_copy: false,
        })
    }
}

impl<'a> SparseTensor<'a> {
    /// Takes this rank's entries from `source`, if they fit beside so many `vectors`. They are kept as
    /// `f64`, whatever precision the `storage` asks for.
    pub fn from_entries(
        source: &dyn EntrySource,
        storage: &Storage,
        ranks: &'a dyn Communicator,
        vectors: usize,
    ) -> Result<Self, Error> {
        let started = Instant::now();
        let layout = Layout::plan_sparse(source, storage, ranks.size(), vectors);
        let read = layout.and_then(|layout| Sparse::read(source, storage, layout, ranks));
        let mut local = agree(ranks, read)?;

        let mut totals = vec![0.0; ranks.size() + 1];
        totals[0] = local.sums.len() as f64;
        totals[1 + ranks.rank()] = largest_magnitude(&local.sums).min(f64::MAX);
        ranks.sum(&mut totals);
        local.info.listed = Some(totals[0] as u64);
        local.info.unit = unit_for(largest_magnitude(&totals[1..]));
        crate::scale(&mut local.sums, local.info.unit.recip());

        let mut tensor = Self::new(local, ranks);
        tensor.timings.loading = started.elapsed().as_secs_f64();
        Ok(tensor)
    }

    /// The memory of a rank.
    pub fn layout(&self) -> Layout {
        self.local.layout
    }
}

impl Sparse {
    fn read(
        source: &dyn EntrySource,
        storage: &Storage,
        layout: Layout,
        ranks: &dyn Communicator,
    ) -> Result<Self, Error> {
        let (shape, structure) = (source.shape(), source.structure());
        let degree = shape.order() - 1;
        let mut all = vec![0; shape.n() + 1];
        source.visit(&mut |row, _, _| all[row + 1] += 1)?;
        (0..shape.n()).for_each(|row| all[row + 1] += all[row]);
        let rows = balanced(&all, ranks.rank(), ranks.size());
        let starts: Vec<_> =
            all[rows.start..=rows.end].iter().map(|start| start - all[rows.start]).collect();
        drop(all);

        let (count, mut next) = (starts[rows.len()], starts.clone());
        let (mut indices, mut sums) = (vec![0; count * degree], vec![0.0; count]);
        source.visit(&mut |row, later, value| {
            if rows.contains(&row) {
                let number = &mut next[row - rows.start];
                let place = indices[*number * degree..][..degree].iter_mut();
                place.zip(later).for_each(|(place, &j)| *place = j);
                sums[*number] = value;
                *number += 1;
            }
        })?;
        let mut sparse = Self {
            info: Info { shape, structure, precision: storage.precision, unit: 1.0, listed: None },
            layout,
            leads: ranks.rank() == 0,
            rows,
            starts,
            indices,
            sums,
            amendment: Amendment::default(),
            originals: Vec::new(),
            fibres: OnceLock::new(),
            diagonal: OnceLock::new(),
        };
        sparse.sort_rows();
        sparse.add_up_repeats();
        Ok(sparse)
    }

    /// Sorts the terms of each row, and keeps those of one entry in their order.
    fn sort_rows(&mut self) {
        let (degree, bands, first) = (self.degree(), self.bands(0), self.rows.start);
        let (mut indices, mut sums) = (&mut self.indices[..], &mut self.sums[..]);
        let split = |band: Range<usize>| {
            let starts = &self.starts[band.start - first..=band.end - first];
            let count = starts[band.len()] - starts[0];
            let indices = indices.split_off_mut(..count * degree).unwrap_or_default();
            (starts, indices, sums.split_off_mut(..count).unwrap_or_default())
        };
        let tasks: Vec<_> = bands.into_iter().map(split).collect();
        tasks.into_par_iter().for_each(|(starts, indices, sums)| {
            let (mut order, mut old_indices, mut old_sums) = (Vec::new(), Vec::new(), Vec::new());
            for [start, end] in starts.array_windows() {
                let (start, end) = (start - starts[0], end - starts[0]);
                indices[start * degree..end * degree].clone_into(&mut old_indices);
                sums[start..end].clone_into(&mut old_sums);
                let later = |term: usize| &old_indices[term * degree..][..degree];
                order.clear();
                order.extend((0..end - start).map(|term| (later(term)[0], term)));
                order.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| later(a.1).cmp(later(b.1))));
                for (place, &(_, term)) in (start..).zip(&order) {
                    indices[place * degree..][..degree].copy_from_slice(later(term));
                    sums[place] = old_sums[term];
                }
            }
        });
    }

    /// Makes one entry of the terms that have the same indices.
    fn add_up_repeats(&mut self) {
        let (degree, mut count) = (self.degree(), 0);
        for row in 0..self.rows.len() {
            for term in std::mem::replace(&mut self.starts[row], count)..self.starts[row + 1] {
                if count > self.starts[row] && self.later(count - 1).iter().eq(self.later(term)) {
                    self.sums[count - 1] += self.sums[term];
                    continue;
                }
                if count < term {
                    self.indices.copy_within(term * degree..(term + 1) * degree, count * degree);
                    self.sums[count] = self.sums[term];
                }
                count += 1;
            }
        }
        self.starts[self.rows.len()] = count;
        self.indices.truncate(count * degree);
        self.sums.truncate(count);
        self.indices.shrink_to_fit();
        self.sums.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_have_about_as_many_entries_and_cover_every_row() {
        let starts = [0, 0, 6, 7, 8, 9, 12, 12];
        let parts =
            |count| (0..count).map(|part| balanced(&starts, part, count)).collect::<Vec<_>>();
        assert_eq!(parts(2), [0..2, 2..7]);
        assert_eq!(parts(4), [0..2, 2..2, 2..5, 5..7]);
    }
}
