//! The matrix M = R[·, u^(k-2), ·] and its variances V, which are sparse plus low rank too.

use itertools::iproduct;

use super::{
    Sparse,
    low_rank::{AFFORDABLE, Layers, Term, in_cell, unlisted},
};
use crate::{
    Contraction, MAX_ORDER, Missing, Rest, Vectors, add_scaled, dot, factorial, multiply,
    tuple_sums,
    tuples::{Distinct, across_distinct},
};

/// The matrix that one term γ z^⊗k leaves, when the tuples c between i and j have the weights
/// (o_c w_c(u))^power. Its entries are `weight` z_i z_j times a sum of the products of z ∘ u^power.
struct Contracted<'a> {
    u: &'a [f64],
    power: i32,
    /// The length of c.
    degree: usize,
    weight: f64,
    /// Those sums over distinct indices, if i, j and c may not repeat one. If they may, the sum is the
    /// same for all entries, and part of the weight.
    distinct: Option<Distinct>,
}

impl<'a> Contracted<'a> {
    fn new(
        (weight, z): (f64, &[f64]),
        (u, power): (&'a [f64], i32),
        degree: usize,
        missing: Missing,
    ) -> Self {
        let mut this = Self { u, power, degree, weight, distinct: None };
        let values = this.values(z);
        if missing == Missing::Repeated {
            this.weight *= (factorial(degree) as f64).powi(power);
            this.distinct = Some(Distinct::of(&values, degree));
        } else {
            this.weight *= tuple_sums(values.into_iter(), degree, power, missing)[degree];
        }
        this
    }

    #[inline(always)]
    fn value(&self, z: f64, index: usize) -> f64 {
        z * self.u[index] * if self.power == 1 { 1.0 } else { self.u[index] }
    }

    fn values(&self, z: &[f64]) -> Vec<f64> {
        z.iter().enumerate().map(|(index, &z)| self.value(z, index)).collect()
    }

    /// Its entry (i, j), for i ≠ j if cells are missing.
    #[inline(always)]
    fn entry(&self, (i, z_i): (usize, f64), (j, z_j): (usize, f64)) -> f64 {
        let others = self.distinct.map_or(1.0, |all| {
            let without_i = all.without(self.value(z_i, i), self.degree);
            without_i.without(self.value(z_j, j), self.degree).0[self.degree]
        });
        self.weight * z_i * z_j * others
    }

    /// Adds its product with `x` to some `images`.
    fn add_product<'i>(&self, z: &[f64], x: &[f64], images: impl Iterator<Item = &'i mut [f64]>) {
        if self.distinct.is_none() {
            return images.for_each(|image| add_scaled(image, self.weight * dot(z, x), z));
        }
        let mut marked = x.to_vec();
        multiply(&mut marked, z);
        let mut sums = across_distinct(&marked, &self.values(z), self.degree);
        multiply(&mut sums, z);
        images.for_each(|image| add_scaled(image, self.weight, &sums));
    }

    /// The sum of its entries times those of an `other`, over some `rows`, and the size of what it sums.
    fn overlap(&self, other: &Self, [z, y]: [&[f64]; 2], rows: std::ops::Range<usize>) -> [f64; 2] {
        let weight = self.weight * other.weight;
        let outer = weight * dot(&z[rows.clone()], &y[rows.clone()]) * dot(z, y);
        let (Some(first), Some(second)) = (self.distinct, other.distinct) else {
            return [outer, outer.abs()];
        };
        // Taking j out of a sum of distinct products makes it a polynomial in the value at j.
        let (degree, mut moments) = (self.degree, [[0.0; MAX_ORDER]; MAX_ORDER]);
        let mut lengths = [0.0; 2];
        for j in 0..z.len() {
            let (a, b, mut left) = (self.value(z[j], j), other.value(y[j], j), z[j] * y[j]);
            lengths = [lengths[0] + a.abs(), lengths[1] + b.abs()];
            for moments in &mut moments[..=degree] {
                moments[..=degree].iter_mut().fold(left, |term, moment| {
                    *moment += term;
                    -b * term
                });
                left *= -a;
            }
        }
        let row = |i: usize| {
            let (a, b) = (self.value(z[i], i), other.value(y[i], i));
            let (first, second) = (first.without(a, degree), second.without(b, degree));
            let term =
                |(p, q): (usize, usize)| first.0[degree - p] * second.0[degree - q] * moments[p][q];
            let all: f64 = iproduct!(0..=degree, 0..=degree).map(term).sum();
            let own = first.without(a, degree).0[degree] * second.without(b, degree).0[degree];
            z[i] * y[i] * (all - z[i] * y[i] * own)
        };
        let size = outer * (lengths[0] * lengths[1]).powi(degree as i32);
        [weight * rows.map(row).sum::<f64>(), size.abs() / (factorial(degree) as f64).powi(2)]
    }
}

impl Sparse {
    /// M x and Mᵀ x.
    pub(super) fn contraction_images(&self, rest: Rest, u: &[f64], x: &[f64]) -> Vectors {
        let both: Vec<[f64; 2]> = u.iter().zip(x).map(|(&u, &x)| [u, x]).collect();
        let is_symmetric = self.is_symmetric();
        let lengths = [1, if is_symmetric { 0 } else { self.n() }];
        let [image, transposed] = self.by_slab(lengths, |slab, own, transposed| {
            for entry in self.entries(slab, rest.missing) {
                for fibre in entry.crossings() {
                    let others = entry.others(fibre.place);
                    let term = others.fold(fibre.cells * entry.mean, |term, j| term * both[j][0]);
                    own[0] += term * both[fibre.index][1];
                    if !is_symmetric {
                        transposed[fibre.index] += term * x[slab];
                    }
                }
            }
        });
        let transposed = if is_symmetric { &image } else { &transposed };
        let mut images = Vectors::from_rows(self.n(), [&image, transposed]);
        for (beta, z) in rest.spikes.iter().filter(|_| self.leads) {
            let spike = Contracted::new((-beta, z), (u, 1), self.degree() - 1, rest.missing);
            spike.add_product(z, x, images.iter_mut());
        }
        images
    }

    /// The sums of M and V, where R² is the sum of these `squares` in the unlisted cells.
    pub(super) fn contract(&self, layers: &Layers, squares: &[Term], u: &[f64]) -> Contraction {
        let contract = |terms: &[Term], power: i32| -> Vec<(Term, Contracted)> {
            let contracted = |term: &Term| {
                let z = (term.weight, &layers.vector(term)[..]);
                (term.clone(), Contracted::new(z, (u, power), self.degree() - 1, layers.missing))
            };
            terms.iter().map(contracted).collect()
        };
        let low_ranks = [contract(&layers.terms, 1), contract(squares, 2)];

        // Over the (i, j) that some entry has: the squares of M and V, and of their parts of low rank.
        let [mut row_variances, mut later_variances] =
            self.by_slab([1, self.n() + 4], |slab, own, shared| {
                let (later, sums) = shared.split_at_mut(self.n());
                let mut products = layers.products();
                let mut terms = Vec::with_capacity(self.span(slab).len() * self.degree());
                for entry in self.entries_under(slab, layers) {
                    let rest = layers.rest(&entry, &mut products);
                    let excess = rest * rest - in_cell(squares, &products);
                    terms.extend(entry.crossings().map(|fibre| {
                        let weight = entry.others(fibre.place).fold(fibre.cells, |w, j| w * u[j]);
                        (fibre.index, [weight * entry.mean, weight * weight * excess])
                    }));
                }
                terms.sort_unstable_by_key(|term| term.0);
                for terms in terms.chunk_by(|a, b| a.0 == b.0) {
                    let j = terms[0].0;
                    let listed = [0, 1].map(|matrix| terms.iter().map(|term| term.1[matrix]).sum());
                    let entry = |(term, matrix): &(Term, Contracted)| {
                        matrix.entry((slab, term.of(layers.at(slab))), (j, term.of(layers.at(j))))
                    };
                    for (matrix, low_rank) in low_ranks.iter().enumerate() {
                        let (listed, low): (f64, f64) =
                            (listed[matrix], low_rank.iter().map(entry).sum());
                        sums[matrix] += (listed + low).powi(2);
                        sums[2 + matrix] += low * low;
                    }
                    own[0] += listed[1];
                    later[j] += u[slab] * u[slab] * listed[1];
                }
            });
        let sums = later_variances.split_off(self.n());

        let (ones, weights) = (vec![1.0; self.n()], u.iter().map(|u| u * u).collect::<Vec<_>>());
        for (term, matrix) in low_ranks[1].iter().filter(|_| self.leads) {
            let z = layers.vector(term);
            matrix.add_product(&z, &ones, [&mut row_variances[..]].into_iter());
            matrix.add_product(&z, &weights, [&mut later_variances[..]].into_iter());
        }
        let elsewhere = |matrix: usize| {
            let (terms, mut total) = (&low_ranks[matrix], [0.0; 2]);
            for (place, (a, first)) in terms.iter().enumerate() {
                let z = layers.vector(a);
                for (other, (b, second)) in terms[..=place].iter().enumerate() {
                    let overlap = first.overlap(second, [&z, &layers.vector(b)], self.rows.clone());
                    add_scaled(&mut total, if other == place { 1.0 } else { 2.0 }, &overlap);
                }
            }
            unlisted(total[0], sums[2 + matrix], total[1])
        };
        // V is tiny where no cell is listed, so its squares there are summed only if that is quick.
        let is_quick = squares.len().pow(2) * self.n() <= AFFORDABLE;
        let (of_matrix, of_variances) =
            rayon::join(|| elsewhere(0), || if is_quick { elsewhere(1) } else { 0.0 });
        Contraction {
            matrix: None,
            squares: sums[0] + of_matrix,
            spread: sums[1] + of_variances,
            row_variances,
            later_variances,
        }
    }
}
