//! Symmetrising all the rows in one pass over their own memory.
//!
//! Write a sorted set as (p, a, b), where p is all but its last two indices. For one p and one a, the
//! entries of all b lie side by side in row a and in the row of each index of p. The remaining
//! entry is in row b, beside those of the next a, so it is transposed in tiles.
//!
//! The entries of every row come in the order of their sets. A stretch of sets therefore owns one
//! stretch of each row, and no two threads meet.

use std::ops::Range;

use arrayvec::ArrayVec;
use tensor_core::{
    Columns, Element, Indices, Instructions, MAX_ORDER, Shape, merge_transposed, prefetch_line,
};

/// A tile has so many values of a, and so many of b.
const BAND: usize = 64;
const TILE: usize = 128;
/// Each thread gets about this many pieces, so that they end together.
const PIECES: usize = 16;
/// How many rows ahead their entries are asked for.
const AHEAD: usize = 8;
const CACHE_LINE: usize = 64;

/// Adds to each entry of the n rows in `out` the entries that its set has in other rows.
pub(super) fn add_other_rows<T: Element>(shape: Shape, out: &mut [T]) {
    let add = |piece: Piece<T>| piece.add_other_rows();
    Piece::whole(&Columns::new(shape), out).share_out(rayon::current_num_threads(), &add);
}

/// The entries of the sets whose first k - 1 indices are the tuples of some columns.
struct Piece<'a, T> {
    columns: &'a Columns,
    heads: Range<usize>,
    rows: Vec<&'a mut [T]>,
}

impl<'a, T: Element> Piece<'a, T> {
    fn whole(columns: &'a Columns, out: &'a mut [T]) -> Self {
        let rows = out.chunks_mut(columns.stride()).map(|row| &mut row[..columns.count()]);
        Self { columns, heads: 0..columns.count(), rows: rows.collect() }
    }

    fn entries(&self) -> usize {
        self.rows.iter().map(|row| row.len()).sum()
    }

    /// Halves the piece until there is enough to do for so many `threads`, and runs each `task`.
    fn share_out(mut self, threads: usize, task: &(impl Fn(Self) + Sync)) {
        let (columns, Range { start, end }) = (self.columns, self.heads.clone());
        let share = self.rows.len() * columns.count() / (PIECES * threads);
        if end - start <= BAND || self.entries() <= share {
            return task(self);
        }
        let middle = start + ((end - start) / 2).next_multiple_of(BAND);
        let [from, to] = [start, middle].map(|head| columns.indices(head));
        let before = |(row, entries)| {
            take(entries, first_column(columns, &to, row) - first_column(columns, &from, row))
        };
        let rows = self.rows.iter_mut().enumerate().map(before).collect();
        let halves =
            (Self { columns, heads: start..middle, rows }, Self { heads: middle..end, ..self });
        rayon::join(|| halves.0.share_out(threads, task), || halves.1.share_out(threads, task));
    }

    fn add_other_rows(mut self) {
        let mut buffers = [(); 2].map(|()| vec![T::zeroed(); BAND * TILE]);
        for run in self.columns.runs(self.heads.clone()) {
            let mut prefix = run.prefix.to_vec();
            prefix.dedup();
            for first in run.tails.clone().step_by(BAND) {
                self.add_band(&prefix, first..run.tails.end.min(first + BAND), &mut buffers);
            }
        }
    }

    /// Takes the next sets off the rows, and sums them: those with the distinct indices of `prefix`
    /// in p, and with a in `band`.
    fn add_band(&mut self, prefix: &[usize], band: Range<usize>, [tile, copy]: &mut [Vec<T>; 2]) {
        let (n, width) = (self.rows.len(), band.len());
        let later = self.rows[band.start..].iter_mut().enumerate();
        let mut crosswise: Vec<_> = later.map(|(b, row)| take(row, b.min(width))).collect();
        let (within, beyond) = crosswise.split_at_mut(width);
        let mut lines = Vec::with_capacity(width);
        for (place, a) in band.clone().enumerate() {
            let rows = prefix.iter().copied().filter(|&row| row < a).chain([a]);
            let mut line: Lines<T> = rows.map(|row| take(&mut self.rows[row], n - a)).collect();
            let (rows, column) = (&mut within[place + 1..], &mut tile[..width - place]);
            // Where b is a, row b has been counted. Adding -0 changes no bit.
            column[0] = T::from_f64(-0.0);
            column[1..].iter_mut().zip(&*rows).for_each(|(entry, row)| *entry = row[place]);
            add_to_each_other(&mut line, column);
            column[1..].iter().zip(rows).for_each(|(&entry, row)| row[place] = entry);
            lines.push(line);
        }
        for rows in beyond.chunks_mut(TILE) {
            for (b, copy) in copy.chunks_exact_mut(width).take(rows.len()).enumerate() {
                rows.get(b + AHEAD).into_iter().for_each(|row| prefetch(row));
                copy.copy_from_slice(rows[b]);
            }
            let tile = &mut tile[..width * rows.len()];
            let mut columns: Vec<_> = tile.chunks_mut(rows.len()).collect();
            merge_transposed(&mut columns, 0, &copy[..width * rows.len()], |entry, x| *entry = x);
            for (a, column) in columns.into_iter().enumerate() {
                lines.get(a + AHEAD / 2).into_iter().flatten().for_each(|line| prefetch(line));
                add_to_each_other(&mut lines[a], column);
            }
            merge_transposed(rows, 0, tile, |entry, x| *entry = x);
        }
    }
}

/// The entries of one p and a that are yet to be summed, in each row where they lie side by side.
type Lines<'a, T> = ArrayVec<&'a mut [T], MAX_ORDER>;

/// Takes as many entries off each of `lines` as `last` has, and adds to each of them all the others.
fn add_to_each_other<T: Element>(lines: &mut Lines<T>, last: &mut [T]) {
    let adders: [_; MAX_ORDER - 1] =
        [add::<T, 2>, add::<T, 3>, add::<T, 4>, add::<T, 5>, add::<T, 6>, add::<T, 7>, add::<T, 8>];
    adders[lines.len() - 1](lines, last);
}

/// With a constant number of terms, the sums stay in SIMD registers.
fn add<T: Element, const TERMS: usize>(lines: &mut Lines<T>, mut last: &mut [T]) {
    Instructions::best().run(
        #[inline(always)]
        || {
            let (length, mut lines) = (last.len(), lines.iter_mut());
            let mut parts = [(); TERMS].map(|()| match lines.next() {
                Some(line) => take(line, length),
                None => take(&mut last, length),
            });
            for place in 0..length {
                let terms = parts.each_ref().map(|part| part[place]);
                for (own, part) in parts.iter_mut().enumerate() {
                    let others = (0..TERMS).filter(|&other| other != own);
                    part[place] = others.fold(terms[own], |sum, other| sum + terms[other]);
                }
            }
        },
    );
}

/// The rows are far apart, so the hardware cannot foresee which entries come next.
fn prefetch<T>(entries: &[T]) {
    let lines = entries.iter().take(TILE).step_by(CACHE_LINE / size_of::<T>());
    lines.for_each(|entry| prefetch_line(entry));
}

fn take<'a, T>(row: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    row.split_off_mut(..count).expect("a row has an entry for each set that holds its index")
}

/// The first column of `row` whose set begins with `head`, or comes after those that do.
fn first_column(columns: &Columns, head: &Indices, row: usize) -> usize {
    let (mut tuple, place) = (head.clone(), head.partition_point(|&index| index < row));
    match head.get(place) {
        None => {}
        Some(&index) if index == row => {
            tuple.remove(place);
            tuple.push(head[head.len() - 1]);
        }
        Some(_) if place == 0 => return columns.count(),
        Some(_) => tuple[place - 1..].fill(head[place - 1] + 1),
    }
    columns.position(&tuple)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::dense::tasks::{THREADS, assert_busy};

    #[test]
    fn many_threads_have_equal_work() {
        for (n, order) in [(9001, 2), (467, 3), (97, 4), (39, 5), (21, 6)] {
            let shape = Shape::new(n, order).unwrap();
            let (mut out, tasks) = (vec![0.0_f32; n * shape.stride()], Mutex::new(Vec::new()));
            let count = |piece: Piece<f32>| {
                tasks.lock().unwrap().push((piece.heads.start, piece.entries()));
            };
            Piece::whole(&Columns::new(shape), &mut out).share_out(THREADS, &count);
            let mut tasks = tasks.into_inner().unwrap();
            tasks.sort_unstable();
            assert_busy([tasks.into_iter().map(|(_, entries)| entries).collect()]);
        }
    }
}
