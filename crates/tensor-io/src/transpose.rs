//! Writing values that are held column by column into the rows.

use std::array::from_fn;

use tensor_core::{Element, prefetch};

/// The side of a block that uses whole cache lines on both sides, and so few that they stay in L1
/// whatever their distance.
const BLOCK: usize = 8;

/// The same stretch of columns in each of some rows.
pub(crate) struct Strip<'a, T>(pub(crate) Vec<&'a mut [T]>);

impl<'a, T: Element> Strip<'a, T> {
    /// Cuts the rows in `out` into strips that reach up to each of the rising `ends`.
    pub(crate) fn cut(
        out: &'a mut [T],
        stride: usize,
        ends: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Self> {
        let (mut rest, mut start) = (out.chunks_mut(stride).collect::<Vec<_>>(), 0);
        ends.map(move |end| {
            let width = end - std::mem::replace(&mut start, end);
            Self(rest.iter_mut().map(|row| row.split_off_mut(..width).expect("a column")).collect())
        })
    }

    /// Calls `merge` with the entries from column `first` on, and the values of `columns`, which
    /// are as long as there are rows.
    pub(crate) fn merge(&mut self, first: usize, columns: &[f64], merge: impl Fn(&mut T, T)) {
        let height = self.0.len();
        let width = columns.len() / height;
        for top in (0..height).step_by(BLOCK) {
            // The rows are far apart, so the hardware cannot foresee them.
            for row in self.0.iter().skip(top + 2 * BLOCK).take(BLOCK) {
                prefetch(&row[first..][..width]);
            }

            let rows = &mut self.0[top..height.min(top + BLOCK)];
            for (block, left) in columns.chunks(BLOCK * height).zip((first..).step_by(BLOCK)) {
                if block.len() == BLOCK * height && rows.len() == BLOCK {
                    let block: [&[f64]; BLOCK] = from_fn(|i| &block[i * height + top..][..BLOCK]);
                    for (row, entries) in rows.iter_mut().enumerate() {
                        for (entry, column) in entries[left..][..BLOCK].iter_mut().zip(block) {
                            merge(entry, T::from_f64(column[row]));
                        }
                    }
                } else {
                    for (column, place) in block.chunks(height).zip(left..) {
                        for (entries, &value) in rows.iter_mut().zip(&column[top..]) {
                            merge(&mut entries[place], T::from_f64(value));
                        }
                    }
                }
            }
        }
    }
}
