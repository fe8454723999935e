//! The monomials w(u) of a block of vectors, formed a piece at a time.

use std::ops::Range;

use bytemuck::Zeroable;
use pulp::Simd;
use rayon::prelude::*;

use crate::{
    Columns, Element, Vectors,
    element::{lanes, load, mask_before},
    folded::index::{ROW_ALIGNMENT, multisets},
};

/// The most entries that a vector's table of tails may have: 32 KB, so that those of a block
/// mostly stay in L2.
const TABLE_LIMIT: usize = 4096;
/// Zeros on both sides of a table, so that any register that overlaps it can be loaded.
const MARGIN: usize = ROW_ALIGNMENT;

/// For each vector u, the products `w_m = u[j₂] ⋯ u[jₖ]` over the tuples of the [`Columns`].
///
/// All of w can be larger than a rank's share of the tensor. Only the products over the last few
/// indices are kept, and any piece of w is a few slices of that table, each times one factor.
#[derive(Debug)]
pub(crate) struct Monomials<'a, T> {
    columns: &'a Columns,
    vectors: &'a Vectors,
    tail: usize,
    /// One table after another, each `pitch` long with its margins.
    tables: Vec<T>,
    pitch: usize,
    first_vector: usize,
}

impl<'a, T: Element> Monomials<'a, T> {
    /// The monomials of a `batch` of `vectors`.
    pub(crate) fn new(columns: &'a Columns, vectors: &'a Vectors, batch: Range<usize>) -> Self {
        let n = columns.n();
        assert_eq!(vectors.dim(), n, "vectors of the wrong length");
        let tail = (2..columns.degree()).rfind(|&t| multisets(n, t) <= TABLE_LIMIT).unwrap_or(1);
        let pitch = multisets(n, tail) + 2 * MARGIN;
        let mut tables = vec![T::zeroed(); batch.len() * pitch];
        let fill = |(vector, table): (usize, &mut [T])| {
            tabulate(&vectors[batch.start + vector], tail, &mut table[MARGIN..pitch - MARGIN]);
        };
        if tables.len() > 4 * TABLE_LIMIT {
            tables.par_chunks_mut(pitch).enumerate().for_each(fill);
        } else {
            tables.chunks_mut(pitch).enumerate().for_each(fill);
        }
        Self { columns, vectors, tail, tables, pitch, first_vector: batch.start }
    }

    /// Fills `out` with the monomials of `vectors` from column `first` on; past the last column
    /// they are zero. The vectors come in groups of `group`, whose registers take turns.
    #[inline(always)]
    pub(crate) fn fill<S: Simd>(
        &self,
        simd: S,
        vectors: Range<usize>,
        first: usize,
        group: usize,
        out: &mut [T::Lanes<S>],
    ) {
        let (lanes, zero) = (lanes::<T, S>(), T::Lanes::<S>::zeroed());
        let steps = out.len().checked_div(vectors.len()).unwrap_or(0);
        for run in self.columns.runs_with_tail(first..first + steps * lanes, self.tail) {
            let (start, end) = (run.columns.start - first, run.columns.end - first);
            let (skipped, covered) = (start % lanes, start / lanes..end.div_ceil(lanes));
            let mask = mask_before::<T, S>(skipped);
            let mut vector = vectors.start;
            for out in out.chunks_mut(group * steps) {
                let turns = group.min(vectors.end - vector);
                let out = &mut out[covered.start * turns..covered.end * turns];
                for turn in 0..turns {
                    let u = &self.vectors[vector];
                    let factor = run.prefix.iter().map(|&j| u[j]).product();
                    let factor = T::splat(simd, T::from_f64(factor));
                    let tails =
                        (vector - self.first_vector) * self.pitch + MARGIN + run.tails.start
                            - skipped;
                    let tails = &self.tables[tails..][..covered.len() * lanes];
                    // The run before left zeros in the lanes that it did not reach.
                    let earlier = if skipped == 0 { zero } else { out[turn] };
                    let head = T::mul_lanes(simd, load::<T, S>(tails), mask);
                    out[turn] = T::mul_add(simd, head, factor, earlier);
                    for (step, tails) in tails.chunks_exact(lanes).enumerate().skip(1) {
                        out[step * turns + turn] = T::mul_lanes(simd, load::<T, S>(tails), factor);
                    }
                    vector += 1;
                }
            }
        }
        let filled = self.columns.count().saturating_sub(first).div_ceil(lanes);
        if filled < steps {
            for out in out.chunks_mut(group * steps) {
                let turns = out.len() / steps;
                out[filled * turns..].fill(zero);
            }
        }
    }
}

/// Writes the monomials of one `degree`. The tuples that begin with j continue as the shorter
/// tuples from (j, …, j) on.
pub(super) fn tabulate<T: Element>(u: &[f64], degree: usize, mut table: &mut [T]) {
    if degree == 1 {
        return table.iter_mut().zip(u).for_each(|(w, &u)| *w = T::from_f64(u));
    }
    let mut shorter = vec![0.0; multisets(u.len(), degree - 1)];
    tabulate(u, degree - 1, &mut shorter);
    let mut length = shorter.len();
    for (j, &factor) in u.iter().enumerate() {
        let out;
        (out, table) = table.split_at_mut(length);
        let tails = &shorter[shorter.len() - length..];
        out.iter_mut().zip(tails).for_each(|(w, tail)| *w = T::from_f64(factor * tail));
        length = length * (u.len() - j - 1) / (u.len() - j + degree - 2);
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::cast_slice;
    use pulp::WithSimd;

    use super::*;
    use crate::Instructions;

    struct Check;

    impl WithSimd for Check {
        type Output = ();

        fn with_simd<S: Simd>(self, simd: S) {
            let lanes = lanes::<f64, S>();
            // The last two have a prefix of two and of three indices before their tails.
            for (n, degree) in (1..=7).map(|degree| (4, degree)).chain([(30, 4), (92, 4)]) {
                let vectors =
                    Vectors::from_flat(n, (0..4 * n).map(|j| (j * j % 23) as f64 - 7.0).collect());
                let columns = Columns::of_degree(n, degree);
                let monomials = Monomials::<f64>::new(&columns, &vectors, 1..4);
                for first in (0..columns.count()).rev().step_by(columns.count() / 500 + 1) {
                    let mut piece = [simd.splat_f64s(f64::NAN); 9];
                    monomials.fill(simd, 1..4, first, 2, &mut piece);
                    let places =
                        [(1, 0), (2, 0), (1, 1), (2, 1), (1, 2), (2, 2), (3, 0), (3, 1), (3, 2)];
                    for (register, (vector, step)) in cast_slice(&piece).chunks(lanes).zip(places) {
                        for (&w, column) in register.iter().zip(first + step * lanes..) {
                            let tuple = (column < columns.count()).then(|| columns.indices(column));
                            let product = |tuple: crate::Indices| -> f64 {
                                tuple.iter().map(|&j| vectors[vector][j]).product()
                            };
                            assert_eq!(tuple.map_or(0.0, product), w);
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn any_piece_holds_the_products_of_its_tuples() {
        Instructions::available().into_iter().for_each(|set| set.dispatch(Check));
    }
}
