//! From order 4 on, the columns are summed as whole lines, in the rows' own memory: each square of
//! it holds its own transpose, and is turned over at the end.
//!
//! The work goes in rounds. First each task folds the lines that begin with one pair of indices.
//! Then each task adds those of the folded lines that fall to its own segments of the memory.

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{ColumnBlock, Columns, Element, Folding, Instructions, Shape, add_or_assign};

use crate::{
    dense::{reader::Reader, tasks::buffers_at_once},
    error::Cause,
};

/// The least length of a strip of squares: enough for the memory to stream.
const STRIP: usize = 2048;

/// Overwrites `rows` with their folds with the last mode held.
pub(in crate::dense) fn last_mode<T: Element, C: Element>(
    reader: &Reader,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    let (shape, side) = (reader.shape, rows.len());
    let plan = Plan::new(shape, side, rayon::current_num_threads());
    let folding = Folding::new(shape.n(), shape.order() - 3);
    // The columns after the last whole square have no room for theirs.
    let mut last = vec![T::zeroed(); side * side];
    let mut folds = vec![plan.empty_fold(); plan.pairs_in_a_round::<T, C>()];
    let mut owners = plan.deal_out(out, &mut last);
    for first in (0..plan.pairs.count()).step_by(folds.len()) {
        folds.truncate(plan.pairs.count() - first);
        folds.par_iter_mut().enumerate().try_for_each_init(Vec::new, |mirror, (place, fold)| {
            let pair = plan.pairs.indices(first + place);
            plan.place_lines(&pair, fold);
            fold_pair::<C>(reader, &folding, &pair, &rows, mirror, &mut fold.lines)
        })?;
        owners.par_iter_mut().with_max_len(1).enumerate().for_each(|(owner, segments)| {
            Instructions::best().run(
                #[inline(always)]
                || {
                    for Fold { lines, places, fresh } in &folds {
                        for &Place { line, segment, offset } in &places[owner] {
                            let (sums, terms) = (&mut segments[segment], &lines[line * side..]);
                            add_or_assign(&mut sums[offset..], &terms[..side], line >= *fresh);
                        }
                    }
                },
            );
        });
    }
    let mut strips = ColumnBlock::cut(out, shape.stride(), plan.ends().chain([shape.stride()]));
    let whole = strips.by_ref().take(plan.ends().len()).par_bridge();
    whole.for_each_init(Vec::new, |scratch, mut strip| strip.transpose_squares(scratch));
    let last = &last[..shape.columns() % side * side];
    strips.for_each(|mut strip| strip.merge_transposed(0, last, |entry, sum| *entry = sum));
    Ok(())
}

/// The lines that begin with a pair of indices in either order, folded in all later modes but the
/// last.
#[derive(Clone)]
struct Fold<C> {
    lines: Vec<C>,
    /// For each owner of segments, the lines that it adds.
    places: Vec<Vec<Place>>,
    /// The lines from this one on hold no index below the pair's, so they are their columns' first.
    fresh: usize,
}

/// Where a line of a [`Fold`] is added.
#[derive(Clone)]
struct Place {
    line: usize,
    segment: usize,
    offset: usize,
}

/// How the work is shared. A segment is one row of a strip, and the segments are dealt out in turn.
struct Plan {
    /// The numberings of the pairs, of the tuples that follow them, and of both together.
    pairs: Columns,
    tails: Columns,
    columns: Columns,
    side: usize,
    /// The whole squares: in all, and in a strip.
    squares: usize,
    per_strip: usize,
    threads: usize,
}

impl Plan {
    fn new(shape: Shape, side: usize, threads: usize) -> Self {
        let [pairs, tails] = [2, shape.order() - 3].map(|d| Columns::of_degree(shape.n(), d));
        let (squares, per_strip) = (shape.columns() / side, STRIP.div_ceil(side));
        Self { pairs, tails, columns: Columns::new(shape), side, squares, per_strip, threads }
    }

    /// Where each strip ends.
    fn ends(&self) -> impl ExactSizeIterator<Item = usize> {
        let firsts = (0..self.squares).step_by(self.per_strip);
        firsts.map(|first| self.squares.min(first + self.per_strip) * self.side)
    }

    /// The segments of each thread.
    fn deal_out<'a, T>(&self, out: &'a mut [T], last: &'a mut [T]) -> Vec<Vec<&'a mut [T]>> {
        let (whole, strip) = (self.squares * self.side, self.per_strip * self.side);
        let rows = out.chunks_mut(self.columns.stride());
        let mut rows: Vec<_> = rows.map(|row| row[..whole].chunks_mut(strip)).collect();
        let segments = (0..self.side).cycle().map_while(|row| rows[row].next());
        let mut owners: Vec<_> = (0..self.threads).map(|_| Vec::new()).collect();
        for (number, segment) in segments.chain(last.chunks_mut(self.side)).enumerate() {
            owners[number % self.threads].push(segment);
        }
        owners
    }

    fn pairs_in_a_round<T, C>(&self) -> usize {
        let bytes = self.tails.count() * (self.side * size_of::<C>() + size_of::<Place>());
        let row_bytes = self.side * self.columns.count() * size_of::<T>();
        buffers_at_once(bytes, row_bytes, self.threads).min(self.pairs.count())
    }

    fn empty_fold<C: Element>(&self) -> Fold<C> {
        let lines = vec![C::zeroed(); self.tails.count() * self.side];
        Fold { lines, places: vec![Vec::new(); self.threads], fresh: 0 }
    }

    /// Finds where the lines of a `pair` are added.
    fn place_lines<C>(&self, pair: &[usize], fold: &mut Fold<C>) {
        let Self { side, squares, per_strip, threads, .. } = *self;
        fold.places.iter_mut().for_each(Vec::clear);
        fold.fresh = 0;
        for run in self.tails.runs(0..self.tails.count()) {
            for (line, last) in run.columns.zip(run.tails) {
                let mut tuple = run.prefix.clone();
                tuple.push(last);
                fold.fresh += usize::from(tuple[0] < pair[1]);
                tuple.extend(pair.iter().copied());
                tuple.sort_unstable();
                let column = self.columns.position(&tuple);
                let (strip, offset) = match column / side {
                    square if square < squares => (square / per_strip, square % per_strip * side),
                    _ => (self.ends().len(), 0),
                };
                let number = strip * side + column % side;
                fold.places[number % threads].push(Place {
                    line,
                    segment: number / threads,
                    offset,
                });
            }
        }
    }
}

/// Overwrites `lines` with the fold of a `pair`. What lies under its reverse is read into `mirror`.
fn fold_pair<C: Element>(
    reader: &Reader,
    folding: &Folding,
    pair: &[usize],
    rows: &Range<usize>,
    mirror: &mut Vec<C>,
    lines: &mut [C],
) -> Result<(), Cause> {
    let (n, degree, mut done) = (reader.shape.n(), reader.shape.order() - 3, 0);
    let start = |a: usize, b: usize| (a * n + b) * n.pow(degree as u32);
    let mut read = |cells: &mut [C]| {
        reader.read_parts(start(pair[0], pair[1]) + done, rows, cells)?;
        if pair[0] != pair[1] {
            mirror.resize(cells.len(), C::zeroed());
            reader.read_parts(start(pair[1], pair[0]) + done, rows, mirror)?;
            Instructions::best().add_scaled(cells, C::from_f64(1.0), mirror);
        }
        done += cells.len() / rows.len();
        Ok(())
    };
    if degree == 1 { read(lines) } else { folding.fold(degree, rows.len(), read, lines) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dense::tasks::{THREADS, assert_busy};

    /// The work of a task is the lines that it reads or adds.
    #[test]
    fn many_threads_have_equal_work() {
        for (n, order) in [(97, 4), (190, 4), (39, 5), (21, 6)] {
            let plan = Plan::new(Shape::new(n, order).unwrap(), n, THREADS);
            let (mut fold, mut rounds) = (plan.empty_fold::<f64>(), Vec::new());
            let pairs: Vec<_> = (0..plan.pairs.count()).map(|p| plan.pairs.indices(p)).collect();
            for pairs in pairs.chunks(plan.pairs_in_a_round::<f64, f64>()) {
                let (mut read, mut added) = (Vec::new(), vec![0; THREADS]);
                for pair in pairs {
                    read.push(tensor_core::orderings(pair) * n.pow(order as u32 - 3));
                    plan.place_lines(pair, &mut fold);
                    added.iter_mut().zip(&fold.places).for_each(|(sum, lines)| *sum += lines.len());
                }
                rounds.extend([read, added]);
            }
            assert_busy(rounds);
        }
    }
}
