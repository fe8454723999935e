//! Adding the terms of a list to folded rows on many threads, in the order of the list.
//!
//! Each thread sorts the terms of its part of the list into bands of rows. Then each band takes its
//! terms from all the parts in turn.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::Element;

/// The items that are sorted at once. Their terms take 4 MB for each row that an item stands in.
const ROUND: usize = 1 << 18;
/// Each thread has so many bands, since some rows have far more terms than others.
const BANDS: usize = 4;

pub(super) struct Bands<T> {
    parts: Vec<Terms<T>>,
}

/// The terms of one part of the list.
#[derive(Clone)]
pub(super) struct Terms<T> {
    first_row: usize,
    /// The rows of a band.
    height: usize,
    stride: usize,
    /// For each band, the place in it and the value of each term.
    bands: Vec<Vec<(usize, T)>>,
}

impl<T> Terms<T> {
    #[inline]
    pub(super) fn push(&mut self, row: usize, column: usize, term: T) {
        let row = row - self.first_row;
        self.bands[row / self.height].push((row % self.height * self.stride + column, term));
    }
}

impl<T: Element> Bands<T> {
    pub(super) fn new(rows: Range<usize>, stride: usize, threads: usize) -> Self {
        let height = (rows.len() / (BANDS * threads)).max(1);
        let bands = vec![Vec::new(); rows.len().div_ceil(height)];
        Self { parts: vec![Terms { first_row: rows.start, height, stride, bands }; threads] }
    }

    /// Adds to the rows in `out` the terms that `push` gives for each of the `items`.
    pub(super) fn add<I: Sync>(
        &mut self,
        items: &[I],
        out: &mut [T],
        push: impl Fn(&I, &mut Terms<T>) + Sync,
    ) {
        let length = self.parts[0].height * self.parts[0].stride;
        for items in items.chunks(ROUND) {
            let shares = items.par_chunks(items.len().div_ceil(self.parts.len()));
            let used = shares.len();
            shares.zip(&mut self.parts).for_each(|(items, terms)| {
                terms.bands.iter_mut().for_each(Vec::clear);
                items.iter().for_each(|item| push(item, terms));
            });
            out.par_chunks_mut(length).with_max_len(1).enumerate().for_each(|(band, out)| {
                let terms = self.parts[..used].iter().flat_map(|part| &part.bands[band]);
                terms.for_each(|&(place, term)| out[place] += term);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::dense::tasks::{THREADS, assert_busy};

    #[test]
    fn many_threads_have_equal_work_and_see_each_item_once() {
        let (n, seen) = (347, AtomicUsize::new(0));
        let rows: Vec<usize> = (0..100_000).map(|item| item * 7919 % n).collect();
        let (mut bands, mut out) = (Bands::new(0..n, 1, THREADS), vec![0.0; n]);
        bands.add(&rows, &mut out, |&row, terms| {
            seen.fetch_add(1, Relaxed);
            terms.push(row, 0, 1.0);
        });
        assert_eq!((seen.into_inner(), out.iter().sum()), (rows.len(), rows.len() as f64));
        let sorted = bands.parts.iter().map(|part| part.bands.iter().map(Vec::len).sum());
        let added = (0..bands.parts[0].bands.len())
            .map(|band| bands.parts.iter().map(|part| part.bands[band].len()).sum());
        assert_busy([sorted.collect(), added.collect()]);
    }
}
