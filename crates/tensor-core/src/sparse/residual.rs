//! The sums of powers of R: those of a [`Residual`], and its cubes.

use rayon::prelude::*;

use super::{
    Sparse,
    low_rank::{Layers, Term, in_cell, unlisted},
};
use crate::{
    Missing, Residual, Vectors, add_scaled, factorial, multiply, tuple_sums,
    tuples::{Distinct, across_distinct},
};

/// A closed form for each index, and the size of the terms that it sums.
struct Closed {
    sums: Vec<f64>,
    sizes: Vec<f64>,
}

impl Closed {
    fn zeros(n: usize) -> Self {
        Self { sums: vec![0.0; n], sizes: vec![0.0; n] }
    }

    /// The part of the sum at `index` that does not lie in the `listed` cells.
    fn beside(&self, index: usize, listed: f64) -> f64 {
        unlisted(self.sums[index], listed, self.sizes[index])
    }
}

impl Sparse {
    pub(super) fn measure(&self, layers: &Layers) -> Residual {
        let (n, count) = (self.n(), layers.vectors.count());
        // Energies are compared with each other, so they take every term.
        let exact = layers.times(&layers.terms, &layers.terms);
        let squares = layers.heaviest(exact.clone());
        let fourths = layers.heaviest(layers.times(&squares, &squares));

        // Each sum comes as a pair: over R in the listed cells, and over L in them.
        let is_symmetric = self.is_symmetric();
        let lengths = [2 * count + 6, if is_symmetric { 0 } else { 2 * n }];
        let [by_row, by_column] = self.by_slab(lengths, |slab, own, by_column| {
            let ((own, _), by_column) = (own.as_chunks_mut::<2>(), by_column.as_chunks_mut().0);
            let add = |sums: &mut [f64; 2], weight: f64, terms: [f64; 2]| {
                *sums = [sums[0] + weight * terms[0], sums[1] + weight * terms[1]];
            };
            let (mut later, mut products) = (layers.products(), layers.products());
            for entry in self.entries_under(slab, layers) {
                let (rest, cells) = (layers.rest(&entry, &mut products), entry.cells);
                let square = [rest * rest, in_cell(&layers.terms, &products).powi(2)];
                add(&mut own[0], cells, square);
                add(&mut own[1], cells * cells, [square[0].powi(2), in_cell(&fourths, &products)]);
                let [peak, repeated] = &mut own[2];
                *peak = peak.max(cells * square[0]);
                if entry.is_in(Missing::Repeated) {
                    *repeated += cells * square[0];
                }
                if !is_symmetric {
                    for &j in entry.later {
                        add(&mut by_column[j as usize], cells / entry.later.len() as f64, square);
                    }
                }
                layers.multiply_over(entry.later.iter().map(|&j| j as usize), &mut later);
                let square = [square[0], in_cell(&squares, &products)];
                for (sums, w) in own[3..].iter_mut().zip(&later) {
                    add(sums, (cells * w).powi(2), square);
                }
            }
        });
        let row = |slab: usize| by_row[slab * (2 * count + 6)..].as_chunks::<2>().0;

        let mut sums = Residual::zeros(n, count);
        let (of_squares, of_fourths) = rayon::join(
            || self.by_row(layers, &exact, 1, None),
            || self.by_row(layers, &fourths, 2, None),
        );
        for slab in self.rows.clone() {
            let [squares, fourths, [peak, repeated]] = [0, 1, 2].map(|place| row(slab)[place]);
            let other_squares = of_squares.beside(slab, squares[1]);
            let other_fourths = of_fourths.beside(slab, fourths[1]).min(other_squares.powi(2));
            sums.squares[slab] = squares[0] + other_squares;
            sums.fourth_powers[slab] = fourths[0] + other_fourths;
            sums.peaks[slab] = peak.max(other_fourths.sqrt()).sqrt();
            sums.repeated += repeated;
        }
        if is_symmetric {
            sums.gram_diagonal.copy_from_slice(&sums.squares);
        } else {
            let of_columns = self.by_column(layers, &exact);
            for (j, [rest, spikes]) in by_column.as_chunks().0.iter().enumerate() {
                sums.gram_diagonal[j] = rest + of_columns.beside(j, *spikes);
            }
        }
        let variances = sums.variances.as_flat_mut().par_chunks_mut(n);
        variances.enumerate().for_each(|(spike, variances)| {
            let weights: Vec<f64> = layers.vectors[spike].iter().map(|u| u * u).collect();
            let closed = self.by_row(layers, &squares, 2, Some(&weights));
            for slab in self.rows.clone() {
                let [rest, spikes] = row(slab)[3 + spike];
                variances[slab] = rest + closed.beside(slab, spikes);
            }
        });
        sums
    }

    /// For each row, the sum of `terms` over its observed columns m, with the weights c_m^`power` w_m(`u`).
    fn by_row(&self, layers: &Layers, terms: &[Term], power: i32, u: Option<&[f64]>) -> Closed {
        let (degree, mut closed) = (self.degree(), Closed::zeros(self.n()));
        let cells = factorial(degree) as f64;
        for term in terms {
            let z = layers.vector(term);
            let mut values = z.clone();
            u.iter().for_each(|u| multiply(&mut values, u));
            if layers.missing == Missing::Repeated {
                let (all, weight) =
                    (Distinct::of(&values, degree), term.weight * cells.powi(power));
                for i in self.rows.clone() {
                    closed.sums[i] += weight * z[i] * all.without(values[i], degree).0[degree];
                }
            } else {
                let all = tuple_sums(values.iter().copied(), degree, power, Missing::None);
                add_scaled(&mut closed.sums, term.weight * all[degree], &z);
            }
            let size = term.weight * cells.powi(power - 1) * length(&values).powi(degree as i32);
            closed.sizes.iter_mut().zip(z).for_each(|(sum, z)| *sum += (size * z).abs());
        }
        closed
    }

    /// For each j, the sum of `terms` over the observed cells of this rank whose second index is j.
    fn by_column(&self, layers: &Layers, terms: &[Term]) -> Closed {
        let (others, mut closed) = (self.degree() - 1, Closed::zeros(self.n()));
        for term in terms {
            let (z, mut own) = (layers.vector(term), vec![0.0; self.n()]);
            own[self.rows.clone()].copy_from_slice(&z[self.rows.clone()]);
            if layers.missing == Missing::Repeated {
                let mut sums = across_distinct(&own, &z, others);
                multiply(&mut sums, &z);
                add_scaled(&mut closed.sums, term.weight * factorial(others) as f64, &sums);
            } else {
                let all = own.iter().sum::<f64>() * z.iter().sum::<f64>().powi(others as i32);
                add_scaled(&mut closed.sums, term.weight * all, &z);
            }
            let size = term.weight * length(&own) * length(&z).powi(others as i32);
            closed.sizes.iter_mut().zip(z).for_each(|(sum, z)| *sum += (size * z).abs());
        }
        closed
    }

    pub(super) fn sum_cubes(&self, layers: &Layers) -> Vectors {
        let squares = layers.heaviest(layers.times(&layers.terms, &layers.terms));
        let cubes = layers.heaviest(layers.times(&squares, &layers.terms));
        let count = layers.vectors.count();
        // Each sum comes as a pair again.
        let [by_row, _] = self.by_slab([2 * count, 0], |slab, own, _| {
            let (mut later, mut products) = (layers.products(), layers.products());
            for entry in self.entries_under(slab, layers) {
                let pair = [layers.rest(&entry, &mut products).powi(3), in_cell(&cubes, &products)];
                layers.multiply_over(entry.later.iter().map(|&j| j as usize), &mut later);
                for (sums, w) in own.chunks_mut(2).zip(&later) {
                    add_scaled(sums, entry.cells.powi(2) * w, &pair);
                }
            }
        });
        let mut images = Vectors::zeros(self.n(), count);
        for (spike, (image, u)) in images.iter_mut().zip(layers.vectors.iter()).enumerate() {
            let closed = self.by_row(layers, &cubes, 2, Some(u));
            for slab in self.rows.clone() {
                let [rest, spikes] = by_row.as_chunks().0[slab * count + spike];
                // Unlike squares, the cubes of the unlisted cells may have either sign.
                let (all, size) = (closed.sums[slab], closed.sizes[slab]);
                image[slab] = rest + unlisted(all, spikes, size) - unlisted(spikes, all, size);
            }
        }
        images
    }
}

fn length(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum()
}
