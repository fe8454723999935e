//! The Gram matrix of an unfolding, applied to a vector without being formed.
//!
//! Let S_i be slab i, symmetrised and unfolded to n rows. Then G = Σ_i S_i S_iᵀ, and a spike
//! β v^⊗k adds β² v vᵀ to it. Each slab needs nothing from another, so the ranks only add up.
//!
//! A folded row holds the coefficients of the polynomial p(u) = X[i, u, …, u], of degree d = k - 1.
//! S_iᵀ x is the derivative of p along x, over d; and multiplying by S_i is the adjoint of that.

mod kernel;

use std::ops::Range;

use rayon::prelude::*;

use self::kernel::SymmetricProduct;
use super::{contraction::PARALLEL_WORK, monomials::tabulate, simd::Aligned};
use crate::{
    Columns, Element, Instructions, add_scaled,
    element::Entry,
    folded::{index::Tuples, ranges::pieces, streaming::Block},
};

/// Rows whose terms are held at once, to be added in order.
const BATCH: usize = 256;

pub(crate) struct Gram<'a> {
    n: usize,
    scales: &'a [f64],
    degree: usize,
    instructions: Instructions,
    tuples: Tuples,
    /// For each coefficient of the derivative: the square of its scale / (d² × the cells that it sums).
    weights: Vec<f64>,
}

/// A polynomial of one `degree` in the variables from `first` on.
#[derive(Clone, Copy)]
struct Polynomial<'a, T> {
    degree: usize,
    first: usize,
    coefficients: &'a [T],
}

impl<'s> Gram<'s> {
    pub(crate) fn new(scales: &'s [f64], degree: usize, instructions: Instructions) -> Self {
        let n = scales.len();
        let tuples = Tuples::new(n, degree);
        let mut weights = vec![1.0; tuples.count(0, degree - 1)];
        if degree > 1 {
            Columns::of_degree(n, degree - 1).fill_orderings(0, &mut weights);
        }
        let mut monomials = vec![1.0; weights.len()];
        if degree > 1 {
            tabulate(scales, degree - 1, &mut monomials);
        }
        for (weight, scale) in weights.iter_mut().zip(monomials) {
            *weight = scale * scale / (*weight * (degree * degree) as f64);
        }
        Self { n, scales, degree, instructions, tuples, weights }
    }

    /// Adds to `image` the terms of G `x` from a `block` whose rows have these `factors`.
    pub(crate) fn add_block<E: Entry>(
        &self,
        block: Block<'_, E>,
        factors: &[f64],
        x: &[f64],
        image: &mut [f64],
    ) {
        let x: Vec<_> = x.iter().zip(self.scales).map(|(x, d)| E::Value::from_f64(x * d)).collect();
        let rows_per_task = PARALLEL_WORK.div_ceil(4 * block.stride());
        for batch in pieces(block.rows(), BATCH) {
            let rows = batch.clone().into_par_iter();
            let terms: Vec<_> = (rows.with_min_len(rows_per_task).with_max_len(rows_per_task))
                .map_init(Aligned::default, |scratch, row| self.term(block.row(row), &x, scratch))
                .collect();
            for (term, factor) in terms.iter().zip(&factors[batch]) {
                add_scaled(image, factor * factor, term);
            }
        }
    }

    /// S_i S_iᵀ x for one row.
    fn term<T: Element, E: Entry<Value = T>>(
        &self,
        row: &[E],
        x: &[T],
        scratch: &mut Aligned,
    ) -> Vec<f64> {
        let terms = Polynomial { degree: self.degree, first: 0, coefficients: row };
        let mut derivative = vec![T::zeroed(); self.weights.len()];
        self.derive(terms, x, &mut derivative, scratch);
        derivative.iter_mut().zip(&self.weights).for_each(|(t, &w)| *t = *t * T::from_f64(w));
        let mut image = vec![T::zeroed(); self.n];
        self.adjoint(terms, &derivative, &mut image, scratch);
        image.into_iter().zip(self.scales).map(|(y, d)| y.into() * d).collect()
    }

    /// Adds to `derivative` that of `terms` along `x`.
    fn derive<T: Element, E: Entry<Value = T>>(
        &self,
        terms: Polynomial<'_, E>,
        x: &[T],
        derivative: &mut [T],
        scratch: &mut Aligned,
    ) {
        let (simd, upper) = (self.instructions, terms.coefficients);
        match terms.degree {
            1 => derivative[0] += simd.dot(&upper[..x.len()], x),
            2 => simd.dispatch(SymmetricProduct {
                upper,
                x: &x[terms.first..],
                y: derivative,
                scratch,
            }),
            _ => {
                for (rest, with_j) in self.blocks(terms) {
                    simd.add_multiple(
                        &mut derivative[with_j.start..],
                        x[rest.first],
                        rest.coefficients,
                    );
                    self.derive(rest, x, &mut derivative[with_j], scratch);
                }
            }
        }
    }

    /// Adds to `image` the gradient in x of <[`derive`](Self::derive)(x), `weighted`>.
    fn adjoint<T: Element, E: Entry<Value = T>>(
        &self,
        terms: Polynomial<'_, E>,
        weighted: &[T],
        image: &mut [T],
        scratch: &mut Aligned,
    ) {
        let (simd, upper) = (self.instructions, terms.coefficients);
        match terms.degree {
            1 => simd.add_multiple(image, weighted[0], upper),
            2 => simd.dispatch(SymmetricProduct {
                upper,
                x: weighted,
                y: &mut image[terms.first..],
                scratch,
            }),
            _ => {
                for (rest, with_j) in self.blocks(terms) {
                    image[rest.first] += simd.dot(rest.coefficients, &weighted[with_j.start..]);
                    self.adjoint(rest, &weighted[with_j], image, scratch);
                }
            }
        }
    }

    /// For each j, the terms that begin with u_j, less that factor, and where the derivative's terms
    /// that begin so lie. The former are as many as the derivative's terms from there to the end.
    fn blocks<'a, T>(
        &'a self,
        terms: Polynomial<'a, T>,
    ) -> impl Iterator<Item = (Polynomial<'a, T>, Range<usize>)> {
        let (degree, mut left, mut with_j) = (terms.degree - 1, terms.coefficients, 0..0);
        (terms.first..self.n).map(move |first| {
            let coefficients;
            (coefficients, left) = left.split_at(self.tuples.count(first, degree));
            with_j = with_j.end..with_j.end + self.tuples.count(first, degree - 1);
            (Polynomial { degree, first, coefficients }, with_j.clone())
        })
    }
}
