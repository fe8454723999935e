//! What spikes put into the cells that are not listed.
//!
//! The spikes L = Σ β u^⊗k have low rank, and so has each of their powers, cell by cell: L² is the sum of
//! β β' (u ∘ u')^⊗k over the pairs. A sum over the cells of a power of R = X - L is therefore a sum over
//! the listed cells, and a closed form over all cells from which the listed ones are taken out again.
//!
//! The powers of many spikes have too many terms, and only the heaviest are kept. The same terms are
//! taken out again, so the listed cells always count exactly.

use arrayvec::ArrayVec;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::Entry;
use crate::{Info, Missing, Residual, Rest, Vectors, multiply};

/// Terms are dropped only where they, times the entries and n, are more than this.
pub(super) const AFFORDABLE: usize = 1 << 26;
/// Then so many are kept for each spike.
const TERMS_PER_SPIKE: usize = 3;
/// A difference of two sums that is below this share of their terms may be rounding alone.
const ROUNDING: f64 = 1e-12;

/// A tensor `weight` z^⊗k, where z is the product of some spikes' vectors, coordinate by coordinate.
#[derive(Clone)]
pub(super) struct Term {
    pub(super) weight: f64,
    spikes: ArrayVec<usize, 4>,
}

impl Term {
    /// The product of those `values`, one for each spike, that belong to it.
    #[inline(always)]
    pub(super) fn of(&self, values: &[f64]) -> f64 {
        let mut product = 1.0;
        for &spike in &self.spikes {
            product *= values[spike];
        }
        product
    }
}

/// The sum of some `terms` in a cell, where the spikes' vectors have these `products`.
#[inline(always)]
pub(super) fn in_cell(terms: &[Term], products: &[f64]) -> f64 {
    let mut sum = 0.0;
    for term in terms {
        sum += term.weight * term.of(products);
    }
    sum
}

/// A sum of squares over the unlisted cells, from that over `all` and over the `listed` ones, whose terms
/// came to this `size`. Spikes that fit the listed cells to many digits leave next to nothing elsewhere.
pub(super) fn unlisted(all: f64, listed: f64, size: f64) -> f64 {
    if all - listed > ROUNDING * size { all - listed } else { 0.0 }
}

/// A rest, as the layers X and -L.
pub(super) struct Layers<'a> {
    pub(super) vectors: &'a Vectors,
    pub(super) missing: Missing,
    /// The terms of -L.
    pub(super) terms: Vec<Term>,
    order: usize,
    /// The coordinates of all spikes at one index after another, so that each costs one cache miss.
    table: Vec<f64>,
    most_terms: usize,
}

impl<'a> Layers<'a> {
    pub(super) fn new(info: Info, Rest { spikes, missing }: Rest<'a>) -> Self {
        let (n, vectors) = (info.shape.n(), &spikes.vectors);
        let strengths = spikes.strengths.iter().enumerate().filter(|(_, beta)| **beta != 0.0);
        let terms: Vec<_> = strengths
            .map(|(spike, beta)| Term { weight: -beta, spikes: ArrayVec::from_iter([spike]) })
            .collect();
        let affordable = AFFORDABLE / (n + info.listed.unwrap_or(0) as usize);
        Self {
            vectors,
            missing,
            order: info.shape.order(),
            table: (0..n).flat_map(|j| vectors.iter().map(move |u| u[j])).collect(),
            most_terms: affordable.max(TERMS_PER_SPIKE * terms.len()),
            terms,
        }
    }

    /// Each spike's coordinate at `index`.
    #[inline(always)]
    pub(super) fn at(&self, index: usize) -> &[f64] {
        let count = self.vectors.count();
        &self.table[index * count..][..count]
    }

    /// What [`at`](Self::at) looks up, and how many numbers it has for each index.
    pub(super) fn table(&self) -> (&[f64], usize) {
        (&self.table, self.vectors.count())
    }

    /// Room for a number for each spike.
    pub(super) fn products(&self) -> Vec<f64> {
        vec![0.0; self.vectors.count()]
    }

    /// Writes each spike's product over some `indices`.
    #[inline(always)]
    pub(super) fn multiply_over(
        &self,
        indices: impl Iterator<Item = usize> + Clone,
        products: &mut [f64],
    ) {
        let count = products.len();
        for (spike, product) in products.iter_mut().enumerate() {
            let mut all = 1.0;
            for j in indices.clone() {
                all *= self.table[j * count + spike];
            }
            *product = all;
        }
    }

    /// R in the cells of `entry`. It leaves the spikes' `products` over all of its indices.
    #[inline(always)]
    pub(super) fn rest(&self, entry: &Entry, products: &mut [f64]) -> f64 {
        self.multiply_over(entry.later.iter().map(|&j| j as usize), products);
        for (product, coordinate) in products.iter_mut().zip(self.at(entry.slab)) {
            *product *= coordinate;
        }
        entry.mean + in_cell(&self.terms, products)
    }

    /// The vector z of a term.
    pub(super) fn vector(&self, term: &Term) -> Vec<f64> {
        let mut z = self.vectors[term.spikes[0]].to_vec();
        term.spikes[1..].iter().for_each(|&spike| multiply(&mut z, &self.vectors[spike]));
        z
    }

    /// The terms of the product of two sums, cell by cell.
    pub(super) fn times(&self, first: &[Term], second: &[Term]) -> Vec<Term> {
        let product = |(a, b): (&Term, &Term)| Term {
            weight: a.weight * b.weight,
            spikes: a.spikes.iter().chain(&b.spikes).copied().sorted().collect(),
        };
        let add = |a: Term, b: Term| match a.spikes == b.spikes {
            true => Ok(Term { weight: a.weight + b.weight, ..a }),
            false => Err((a, b)),
        };
        let terms = iproduct!(first, second).map(product);
        terms.sorted_by(|a, b| a.spikes.cmp(&b.spikes)).coalesce(add).collect()
    }

    /// Those of `terms` that there is time for, by the sum of the sizes of their cells.
    pub(super) fn heaviest(&self, terms: Vec<Term>) -> Vec<Term> {
        if terms.len() <= self.most_terms {
            return terms;
        }
        let mass = |term: Term| {
            let length: f64 = self.vector(&term).iter().map(|z| z.abs()).sum();
            (term.weight.abs() * length.powi(self.order as i32), term)
        };
        let terms: Vec<_> = terms.into_par_iter().map(mass).collect();
        let terms = terms.into_iter().sorted_by(|a, b| b.0.total_cmp(&a.0));
        terms.take(self.most_terms).map(|(_, term)| term).collect()
    }

    /// The terms of R and of R² in the unlisted cells, for sums of up to the fourth degree.
    ///
    /// There are none if the rounding of L⁴ would show beside the R⁴ that was `measured`. No cell in
    /// which L is large can then be unlisted, and the others hold only the error of the fit.
    pub(super) fn unlisted(&self, measured: &Residual) -> [Vec<Term>; 2] {
        let fourth_powers = |term: &Term| {
            let length: f64 = self.vector(term).iter().map(|u| u.powi(4)).sum();
            term.weight.powi(4) * length.powi(self.order as i32)
        };
        let of_spikes: f64 = self.terms.iter().map(fourth_powers).sum();
        if ROUNDING * of_spikes > 1e-3 * measured.fourth_powers.iter().sum::<f64>() {
            return Default::default();
        }
        [self.terms.clone(), self.heaviest(self.times(&self.terms, &self.terms))]
    }
}
