//! Writing values that are held column by column into the rows.

use std::{array::from_fn, mem::replace};

use bytemuck::{Zeroable, cast_slice};
use pulp::{Simd, WithSimd};

use crate::{
    Element, Instructions,
    element::{lanes, load},
    folded::{index::ROW_ALIGNMENT, kernels::simd::prefetch},
};

/// The columns that one shuffle transposes.
const GROUP: usize = 4;
/// The groups that a row takes at once: at least a cache line.
const GROUPS: usize = 4;
/// How many rows ahead their cache lines are asked for: the rows are far apart, so the hardware
/// cannot foresee them.
const AHEAD: usize = 16;

/// The same stretch of columns in each of some rows.
#[derive(Debug)]
pub struct ColumnBlock<'a, T>(Vec<&'a mut [T]>);

impl<'a, T: Element> ColumnBlock<'a, T> {
    /// Cuts the rows in `out` into blocks that reach up to each of the rising `ends`.
    pub fn cut(
        out: &'a mut [T],
        stride: usize,
        ends: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Self> {
        let (mut rest, mut start) = (out.chunks_mut(stride).collect::<Vec<_>>(), 0);
        ends.map(move |end| {
            let width = end - replace(&mut start, end);
            Self(rest.iter_mut().map(|row| row.split_off_mut(..width).expect("a column")).collect())
        })
    }

    /// [`merge_transposed`] on its rows.
    pub fn merge_transposed<C: Element>(
        &mut self,
        first: usize,
        columns: &[C],
        merge: impl Fn(&mut T, T),
    ) {
        merge_transposed(&mut self.0, first, columns, merge);
    }

    /// Transposes each square of a block that is a whole number of them wide.
    pub fn transpose_squares(&mut self, scratch: &mut Vec<T>) {
        let side = self.0.len();
        for first in (0..self.0[0].len()).step_by(side) {
            scratch.clear();
            for row in &self.0 {
                let (this, next) = row[first..].split_at(side);
                prefetch(&next[..side.min(next.len())]);
                scratch.extend_from_slice(this);
            }
            self.merge_transposed(first, scratch, |entry, value| *entry = value);
        }
    }
}

/// Calls `merge` with the entries of `rows` from column `first` on, and the values of `columns`,
/// which are as long as there are rows.
pub fn merge_transposed<T: Element, C: Element>(
    rows: &mut [&mut [T]],
    first: usize,
    columns: &[C],
    merge: impl Fn(&mut T, T),
) {
    Instructions::best().dispatch(Merging { rows, first, columns, merge });
}

struct Merging<'a, 'b, T, C, M> {
    rows: &'a mut [&'b mut [T]],
    first: usize,
    columns: &'a [C],
    merge: M,
}

impl<T: Element, C: Element, M: Fn(&mut T, T)> WithSimd for Merging<'_, '_, T, C, M> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { rows, first, columns, merge } = self;
        let (height, lanes) = (rows.len(), lanes::<C, S>());
        let (width, shuffle) = (columns.len() / height, Shuffle::new::<C>(simd, height));
        for top in (0..height).step_by(lanes) {
            for row in rows.iter().skip(top + AHEAD).take(lanes) {
                prefetch(&row[first..][..width]);
            }
            let (band, mut done) = (&mut rows[top..height.min(top + lanes)], 0);
            while band.len() == lanes && width - done >= GROUP {
                let (first, columns) = (first + done, &columns[done * height + top..]);
                done += match (width - done) / GROUP {
                    GROUPS.. => shuffle.transpose::<T, C, GROUPS>(band, first, columns, &merge),
                    _ => shuffle.transpose::<T, C, 1>(band, first, columns, &merge),
                };
            }
            for (row, entries) in (top..).zip(band) {
                for (entry, column) in entries[first + done..].iter_mut().zip(done..width) {
                    merge(entry, T::from_f64(columns[column * height + row].into()));
                }
            }
        }
    }
}

/// Transposes columns of one `height` into a band of rows, one for each lane.
struct Shuffle<S> {
    simd: S,
    height: usize,
    /// The order in which interleaving takes the lanes.
    order: [usize; ROW_ALIGNMENT],
}

impl<S: Simd> Shuffle<S> {
    #[inline(always)]
    fn new<C: Element>(simd: S, height: usize) -> Self {
        let numbers: [C; ROW_ALIGNMENT] = from_fn(|lane| C::from_f64(lane as f64));
        let shuffled = C::interleave(simd, [load::<C, S>(&numbers); GROUP]);
        let mut order = [0; ROW_ALIGNMENT];
        for (lane, numbers) in order.iter_mut().zip(cast_slice::<_, [C; GROUP]>(&shuffled)) {
            *lane = numbers[0].into() as usize;
        }
        Self { simd, height, order }
    }

    /// Merges `COUNT` groups of `columns` into `band` from column `first` on, and returns their width.
    #[inline(always)]
    fn transpose<T: Element, C: Element, const COUNT: usize>(
        &self,
        band: &mut [&mut [T]],
        first: usize,
        columns: &[C],
        merge: impl Fn(&mut T, T),
    ) -> usize {
        let mut groups = [[Zeroable::zeroed(); GROUP]; COUNT];
        for (group, registers) in groups.iter_mut().enumerate() {
            for (column, register) in (group * GROUP..).zip(&mut *registers) {
                *register = load::<C, S>(&columns[column * self.height..]);
            }
            *registers = C::interleave(self.simd, *registers);
        }
        for (slot, &lane) in self.order[..lanes::<C, S>()].iter().enumerate() {
            let entries = band[lane][first..][..COUNT * GROUP].as_chunks_mut::<GROUP>().0;
            for (entries, registers) in entries.iter_mut().zip(&groups) {
                let values: [C; GROUP] = cast_slice(registers)[slot];
                for (entry, value) in entries.iter_mut().zip(values) {
                    merge(entry, T::from_f64(value.into()));
                }
            }
        }
        COUNT * GROUP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_transposes<C: Element>(instructions: Instructions, height: usize, width: usize) {
        let columns: Vec<C> = (0..height * width).map(|x| C::from_f64(x as f64)).collect();
        let mut out = vec![0.5; height * (width + 1)];
        let mut rows: Vec<_> = out.chunks_mut(width + 1).collect();
        let merge = |entry: &mut f64, value| *entry += value;
        instructions.dispatch(Merging { rows: &mut rows, first: 1, columns: &columns, merge });
        for (row, entries) in rows.iter().enumerate() {
            let added = (0..width).map(|column| (column * height + row) as f64);
            assert!(entries.iter().map(|x| x - 0.5).eq([0.0].into_iter().chain(added)));
        }
    }

    #[test]
    fn every_instruction_set_puts_each_value_in_its_row_and_column() {
        for instructions in Instructions::available() {
            for (height, width) in [(1, 0), (3, 9), (16, 4), (37, 11), (19, 39)] {
                assert_transposes::<f64>(instructions, height, width);
                assert_transposes::<f32>(instructions, height, width);
            }
        }
    }
}
