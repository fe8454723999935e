//! The Gram matrix of an unfolding, applied to a vector without being formed.
//!
//! Let S_i be slab i, symmetrised and unfolded to n rows. Then G = Σ_i S_i S_iᵀ, and a spike
//! β v^⊗k adds β² v vᵀ to it. Each slab needs nothing from another, so the ranks only add up.
//!
//! A folded row holds the coefficients of the polynomial p(u) = X[i, u, …, u], of degree d = k - 1.
//! S_iᵀ x is the derivative of p along x, over d; and multiplying by S_i is the adjoint of that.

use std::ops::Range;

use rayon::prelude::*;

use crate::{
    Columns, Element, Error, Instructions, Tensor, add_scaled,
    columns::multisets,
    contraction::{PARALLEL_WORK, pieces},
    dot,
    rows::Rows,
    tensor::with_rows,
};

/// Rows whose terms are held at once, to be added in order.
const BATCH: usize = 256;

impl Tensor<'_> {
    /// G x, where G = Σ_i S_i S_iᵀ and S_i is slab i, symmetrised and unfolded to n rows.
    pub fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let gram = Gram::new(self.shape().n(), self.shape().order() - 1, self.instructions);
        let mut image = vec![0.0; x.len()];
        self.analyse(
            &mut image,
            |tensor, image| with_rows!(&mut tensor.rows, rows => gram.add_rows(rows, x, image)),
        )?;
        Ok(image)
    }
}

struct Gram {
    n: usize,
    degree: usize,
    instructions: Instructions,
    /// `counts[d][j]` counts the sorted tuples of length d over `j..n`.
    counts: Vec<Vec<usize>>,
    /// For each coefficient of the derivative: 1 / (d² × the cells that it sums).
    weights: Vec<f64>,
}

impl Gram {
    fn new(n: usize, degree: usize, instructions: Instructions) -> Self {
        let counts = (0..degree).map(|d| (0..n).map(|j| multisets(n - j, d)).collect()).collect();
        let mut weights = vec![1.0; multisets(n, degree - 1)];
        if degree > 1 {
            Columns::of_degree(n, degree - 1).fill_orderings(0, &mut weights);
        }
        weights.iter_mut().for_each(|cells| *cells = (*cells * (degree * degree) as f64).recip());
        Self { n, degree, instructions, counts, weights }
    }

    fn add_rows<T: Element>(
        &self,
        rows: &mut Rows<'_, T>,
        x: &[f64],
        image: &mut [f64],
    ) -> Result<(), Error> {
        let x: Vec<T> = x.iter().map(|&x| T::from_f64(x)).collect();
        rows.visit(|block| {
            let rows_per_task = PARALLEL_WORK.div_ceil(4 * block.stride());
            for batch in pieces(block.rows(), BATCH) {
                let terms = batch.into_par_iter().with_min_len(rows_per_task);
                let terms: Vec<_> = terms.map(|row| self.term(block.row(row), &x)).collect();
                terms.iter().for_each(|term| add_scaled(image, 1.0, term));
            }
        })
    }

    /// S_i S_iᵀ x for one row.
    fn term<T: Element>(&self, row: &[T], x: &[T]) -> Vec<f64> {
        let mut derivative = vec![T::zeroed(); self.weights.len()];
        self.derive(self.degree, 0, row, x, &mut derivative);
        derivative.iter_mut().zip(&self.weights).for_each(|(t, &w)| *t = *t * T::from_f64(w));
        let mut image = vec![T::zeroed(); self.n];
        self.adjoint(self.degree, 0, row, &derivative, &mut image);
        image.into_iter().map(T::into).collect()
    }

    /// Adds to `derivative` that along `x` of the terms of `degree` in the variables `first..n`.
    fn derive<T: Element>(
        &self,
        degree: usize,
        first: usize,
        terms: &[T],
        x: &[T],
        derivative: &mut [T],
    ) {
        let simd = self.instructions;
        match degree {
            1 => {
                derivative[0] += simd.run(
                    #[inline(always)]
                    || dot(terms, x),
                )
            }
            2 => simd.run(
                #[inline(always)]
                || add_symmetric_product(terms, &x[first..], derivative),
            ),
            _ => {
                for (j, block, with_j) in self.blocks(degree, first, terms) {
                    simd.run(
                        #[inline(always)]
                        || add_scaled(&mut derivative[with_j.start..], x[j], block),
                    );
                    self.derive(degree - 1, j, block, x, &mut derivative[with_j]);
                }
            }
        }
    }

    /// Adds to `image` the gradient in x of <[`derive`](Self::derive)(x), `weighted`>.
    fn adjoint<T: Element>(
        &self,
        degree: usize,
        first: usize,
        terms: &[T],
        weighted: &[T],
        image: &mut [T],
    ) {
        let simd = self.instructions;
        match degree {
            1 => simd.run(
                #[inline(always)]
                || add_scaled(image, weighted[0], terms),
            ),
            2 => simd.run(
                #[inline(always)]
                || add_symmetric_product(terms, weighted, &mut image[first..]),
            ),
            _ => {
                for (j, block, with_j) in self.blocks(degree, first, terms) {
                    image[j] += simd.run(
                        #[inline(always)]
                        || dot(block, &weighted[with_j.start..]),
                    );
                    self.adjoint(degree - 1, j, block, &weighted[with_j], image);
                }
            }
        }
    }

    /// For each j, the terms that begin with u_j, and where the derivative's terms that do so lie.
    /// Dropping that first u_j leaves the derivative's terms from there to the end.
    fn blocks<'a, T>(
        &'a self,
        degree: usize,
        first: usize,
        mut terms: &'a [T],
    ) -> impl Iterator<Item = (usize, &'a [T], Range<usize>)> {
        let mut with_j = 0..0;
        (first..self.n).map(move |j| {
            let block;
            (block, terms) = terms.split_at(self.counts[degree - 1][j]);
            with_j = with_j.end..with_j.end + self.counts[degree - 2][j];
            (j, block, with_j.clone())
        })
    }
}

/// y += (U + Uᵀ) x, where `upper` holds the rows of the upper triangle U.
#[inline(always)]
fn add_symmetric_product<T: Element>(mut upper: &[T], x: &[T], y: &mut [T]) {
    for j in 0..x.len() {
        let row;
        (row, upper) = upper.split_at(x.len() - j);
        add_scaled(&mut y[j..], x[j], row);
        y[j] += dot(row, &x[j..]);
    }
}
