//! The numbering of a folded row: sorted index tuples, in lexicographic order.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::ROW_ALIGNMENT;
use crate::{MAX_ORDER, Shape};

/// The indices of one cell, or of some of its modes.
pub type Indices = ArrayVec<usize, MAX_ORDER>;

/// The number of sorted tuples of length `degree` over `n` values: C(n + degree - 1, degree).
pub(crate) fn multisets(n: usize, degree: usize) -> usize {
    (0..degree as u128).fold(1, |count, i| count * (n as u128 + i) / (i + 1)) as usize
}

/// The number of orderings of `count` distinct things.
pub fn factorial(count: usize) -> usize {
    (1..=count).product()
}

/// The number of distinct orderings of a sorted tuple: the cells that fold into its column.
#[inline]
pub fn orderings(sorted: &[usize]) -> usize {
    // k! over the factorial of each run of equal indices, a factor at a time.
    let (mut all, mut repeats, mut run) = (1, 1, 1);
    for (pair, length) in sorted.windows(2).zip(2..) {
        run = if pair[0] == pair[1] { run + 1 } else { 1 };
        (all, repeats) = (all * length, repeats * run);
    }
    all / repeats
}

/// Numbers the sorted tuples of one length. With n = 3 and length 2, columns 0 to 5 are
/// (0,0), (0,1), (0,2), (1,1), (1,2) and (2,2).
#[derive(Debug, Clone)]
pub struct Columns {
    n: usize,
    degree: usize,
    count: usize,
    /// `later[p * n + j]` counts the ways to fill places `p..` with indices above `j`.
    later: Vec<usize>,
}

/// Consecutive columns whose tuples begin alike.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnRun {
    /// The indices that the tuples share.
    pub prefix: Indices,
    /// The columns.
    pub columns: Range<usize>,
    /// What follows the prefix, as columns of the tuples of that shorter length.
    /// Where one index follows, these are its values.
    pub tails: Range<usize>,
}

impl Columns {
    /// The columns of the folded tensor: tuples of length k - 1.
    pub fn new(shape: Shape) -> Self {
        Self::of_degree(shape.n(), shape.order() - 1)
    }

    /// The sorted tuples of length `degree` over `0..n`.
    pub fn of_degree(n: usize, degree: usize) -> Self {
        let later = (0..degree)
            .flat_map(|place| (0..n).map(move |j| multisets(n - 1 - j, degree - place)))
            .collect();
        Self { n, degree, count: multisets(n, degree), later }
    }

    /// The number of columns.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The [`count`](Self::count) with its padding; see [`Shape::stride`].
    #[inline]
    pub fn stride(&self) -> usize {
        self.count.next_multiple_of(ROW_ALIGNMENT)
    }

    /// The number of values that an index takes.
    pub(crate) fn n(&self) -> usize {
        self.n
    }

    /// The length of the tuples.
    pub(crate) fn degree(&self) -> usize {
        self.degree
    }

    /// The column of a sorted tuple.
    #[inline]
    pub fn position(&self, sorted: &[usize]) -> usize {
        debug_assert!(sorted.len() == self.degree && sorted.is_sorted());
        let later: usize =
            sorted.iter().enumerate().map(|(place, j)| self.later[place * self.n + j]).sum();
        self.count - 1 - later
    }

    /// For each index j in some `indices`, which end before the last of the `sorted` others, calls `visit`
    /// with j and with the column of j and those others.
    #[inline(always)]
    pub(crate) fn insertions(
        &self,
        sorted: &[usize],
        indices: Range<usize>,
        mut visit: impl FnMut(usize, usize),
    ) {
        let later = |place: usize| &self.later[place * self.n..][..self.n];
        let mut first = indices.start;
        for (place, &index) in sorted.iter().enumerate() {
            let others = sorted.iter().enumerate();
            let behind: usize = others.map(|(p, &j)| later(p + usize::from(p >= place))[j]).sum();
            let (last, end) = (self.count - 1 - behind, index.clamp(first, indices.end));
            (first..).zip(&later(place)[first..end]).for_each(|(j, later)| visit(j, last - later));
            first = end;
        }
    }

    /// The sorted tuple of a column.
    pub fn indices(&self, position: usize) -> Indices {
        let mut left = self.count - 1 - position;
        (self.later.chunks(self.n))
            .map(|later| {
                let j = later.partition_point(|&count| count > left);
                left -= later[j];
                j
            })
            .collect()
    }

    /// Splits `columns` into runs in which only the last index changes.
    pub fn runs(&self, columns: Range<usize>) -> impl Iterator<Item = ColumnRun> {
        self.runs_with_tail(columns, 1)
    }

    /// Splits `columns` into runs in which only the last `tail` indices change.
    #[inline]
    pub(crate) fn runs_with_tail(
        &self,
        columns: Range<usize>,
        tail: usize,
    ) -> impl Iterator<Item = ColumnRun> {
        let (mut start, end) = (columns.start, columns.end.min(self.count));
        let shared = self.degree - tail;
        let mut prefix = self.indices(start.min(self.count - 1));
        let later = |place: usize, j: usize| self.later[place * self.n + j];
        let tail_count = 1 + (shared..self.degree).map(|place| later(place, 0)).sum::<usize>();
        let mut first_tail =
            tail_count - 1 - (shared..self.degree).map(|p| later(p, prefix[p])).sum::<usize>();
        prefix.truncate(shared);
        std::iter::from_fn(move || {
            if start >= end {
                return None;
            }
            let length = (tail_count - first_tail).min(end - start);
            let run = ColumnRun {
                prefix: prefix.clone(),
                columns: start..start + length,
                tails: first_tail..first_tail + length,
            };
            start += length;
            if let Some(place) = prefix.iter().rposition(|&j| j + 1 < self.n) {
                first_tail = tail_count - later(shared, prefix[place]);
                let next = prefix[place] + 1;
                prefix[place..].fill(next);
            }
            Some(run)
        })
    }

    /// Writes the [`orderings`] of the columns from `first` on; past the last column, zeros.
    pub fn fill_orderings(&self, first: usize, out: &mut [f64]) {
        out.fill(0.0);
        for ColumnRun { mut prefix, columns, tails } in self.runs(first..first + out.len()) {
            let out = &mut out[columns.start - first..columns.end - first];
            // Only the first tuple of a run can repeat the prefix's last index.
            out.fill((orderings(&prefix) * self.degree) as f64);
            prefix.push(tails.start);
            out[0] = orderings(&prefix) as f64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every sorted tuple, found by counting through all tuples in base n.
    fn sorted_tuples(n: usize, degree: usize) -> Vec<Indices> {
        (0..n.pow(degree as u32))
            .map(|cell| (0..degree).rev().map(|p| cell / n.pow(p as u32) % n).collect::<Indices>())
            .filter(|tuple| tuple.is_sorted())
            .collect()
    }

    #[test]
    fn columns_are_the_sorted_tuples_in_order() {
        for (n, degree) in [(2, 1), (7, 1), (5, 2), (4, 3), (3, 7)] {
            let (columns, tuples) = (Columns::of_degree(n, degree), sorted_tuples(n, degree));
            assert_eq!(columns.count(), tuples.len());
            for (position, tuple) in tuples.iter().enumerate() {
                assert_eq!(columns.position(tuple), position);
                assert_eq!(&columns.indices(position), tuple);
            }
        }
    }

    #[test]
    fn runs_spell_out_any_range() {
        let (columns, tuples) = (Columns::of_degree(4, 4), sorted_tuples(4, 4));
        for tail in 1..=4 {
            let tails = sorted_tuples(4, tail);
            for start in 0..=tuples.len() {
                let mut spelled = Vec::new();
                for run in columns.runs_with_tail(start..start + 13, tail) {
                    assert_eq!(run.columns.start, start + spelled.len());
                    let join = |tail: &Indices| run.prefix.iter().chain(tail).copied().collect();
                    spelled.extend(tails[run.tails.clone()].iter().map::<Indices, _>(join));
                }
                assert_eq!(spelled, tuples[start..tuples.len().min(start + 13)]);
            }
        }
    }

    #[test]
    fn orderings_add_up_to_the_cells_of_a_slab() {
        let columns = Columns::of_degree(5, 4);
        let mut counts = vec![f64::NAN; 80];
        let (head, rest) = counts.split_at_mut(17);
        columns.fill_orderings(0, head);
        columns.fill_orderings(17, rest);
        assert_eq!(counts.iter().sum::<f64>(), 625.0);
        assert_eq!(counts[columns.position(&[0, 0, 1, 3])], 12.0);
    }
}
