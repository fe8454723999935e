//! The monomials w(u) of a block of vectors, formed a piece at a time.

use crate::{Columns, Element, Vectors, columns::multisets};

/// The most entries that a vector's table of tails may have: 64 KB, so that a block stays in L2.
const TABLE_LIMIT: usize = 8192;

/// For each vector u, the products `w_m = u[j₂] ⋯ u[jₖ]` over the tuples of the [`Columns`].
///
/// All of w can be larger than a rank's share of the tensor. Only the products over the last few
/// indices are kept, and any piece of w is a few slices of that table, each times one factor.
#[derive(Debug)]
pub(crate) struct Monomials<'a, T> {
    columns: &'a Columns,
    vectors: &'a Vectors,
    tail: usize,
    tables: Vec<Vec<T>>,
}

impl<'a, T: Element> Monomials<'a, T> {
    /// The monomials of each of `vectors`.
    pub(crate) fn new(columns: &'a Columns, vectors: &'a Vectors) -> Self {
        let n = columns.n();
        assert_eq!(vectors.dim(), n, "vectors of the wrong length");
        let tail = (2..columns.degree()).rfind(|&t| multisets(n, t) <= TABLE_LIMIT).unwrap_or(1);
        let tables = vectors.iter().map(|u| all_monomials(u, tail)).collect();
        Self { columns, vectors, tail, tables }
    }

    /// The number of vectors.
    pub(crate) fn count(&self) -> usize {
        self.tables.len()
    }

    /// Writes the `width` monomials from column `first` on, for one vector after another from
    /// `first_vector` on, until `out` is full. Past the last column they are zero.
    #[inline(always)]
    pub(crate) fn fill(&self, first_vector: usize, first: usize, width: usize, out: &mut [T]) {
        for run in self.columns.runs_with_tail(first..first + width, self.tail) {
            let piece = run.columns.start - first..run.columns.end - first;
            for (out, vector) in out.chunks_exact_mut(width).zip(first_vector..) {
                let u = &self.vectors[vector];
                let factor = T::from_f64(run.prefix.iter().map(|&j| u[j]).product());
                let tails = &self.tables[vector][run.tails.clone()];
                out[piece.clone()].iter_mut().zip(tails).for_each(|(w, &tail)| *w = factor * tail);
            }
        }
        let filled = self.columns.count().saturating_sub(first).min(width);
        out.chunks_exact_mut(width).for_each(|out| out[filled..].fill(T::zeroed()));
    }
}

/// The tuples that begin with j continue as the shorter tuples from (j, …, j) on.
fn all_monomials<T: Element>(u: &[f64], degree: usize) -> Vec<T> {
    let mut table = u.to_vec();
    for shorter in 1..degree {
        let mut longer = Vec::with_capacity(multisets(u.len(), shorter + 1));
        for (j, &factor) in u.iter().enumerate() {
            let tails = &table[table.len() - multisets(u.len() - j, shorter)..];
            longer.extend(tails.iter().map(|tail| factor * tail));
        }
        table = longer;
    }
    table.into_iter().map(T::from_f64).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_piece_holds_the_products_of_its_tuples() {
        let vectors = Vectors::from_rows(4, [[1.0, 1.0, 1.0, 1.0], [2.0, -3.0, 5.0, 7.0]]);
        for degree in 1..=7 {
            let columns = Columns::of_degree(4, degree);
            let monomials = Monomials::<f64>::new(&columns, &vectors);
            for first in 0..columns.count() {
                let mut piece = [f64::NAN; 9];
                monomials.fill(1, first, 9, &mut piece);
                for (w, column) in piece.into_iter().zip(first..) {
                    let product =
                        || columns.indices(column).iter().map(|&j| vectors[1][j]).product();
                    assert_eq!(w, if column < columns.count() { product() } else { 0.0 });
                }
            }
        }
    }
}
