//! Products with Σ ω f fᵀ over the fibres f of a tensor that is sparse plus low rank.
//!
//! With f = s + l, the sparse part s sᵀ leaves its diagonal only where two entries share a fibre. The
//! parts s lᵀ and l sᵀ are sums over the entries, and l lᵀ has a closed form.

use itertools::iproduct;
use rayon::prelude::*;

use super::{
    Crossing, Entry, Sparse,
    low_rank::{Layers, Term, in_cell},
};
use crate::{
    Missing, Probes, Vectors, add_scaled, dot, factorial, multiply, tuple_sums,
    tuples::across_distinct,
};

/// The fibres that have more than one entry, slab by slab.
pub(super) struct SharedFibres {
    /// For each band of slabs: its first slab, where each slab's members begin, and those members.
    bands: Vec<(usize, Vec<usize>, Vec<Member>)>,
}

/// An entry of a fibre.
#[derive(Clone, Copy)]
struct Member {
    /// Its number within its slab.
    entry: u32,
    /// The place among its later indices of the one along which the fibre runs.
    place: u8,
    opens_fibre: bool,
}

impl SharedFibres {
    fn find(sparse: &Sparse) -> Self {
        let band = |band: std::ops::Range<usize>| {
            let (mut starts, mut members, mut crossings) = (vec![0], Vec::new(), Vec::new());
            for slab in band.clone() {
                let entry = |number: u32| {
                    let later = sparse.later(sparse.span(slab).start + number as usize);
                    Entry { slab, later, cells: 1.0, mean: 0.0 }
                };
                crossings.clear();
                for number in 0..sparse.span(slab).len() as u32 {
                    let entry = entry(number);
                    crossings.extend(entry.crossings().map(|Crossing { place, .. }| {
                        (entry.others(place).next(), number, place as u8)
                    }));
                }
                // The first of the other indices decides nearly every comparison.
                let compare = |a: &(Option<usize>, u32, u8), b: &(Option<usize>, u32, u8)| {
                    let others =
                        || entry(a.1).others(a.2.into()).cmp(entry(b.1).others(b.2.into()));
                    a.0.cmp(&b.0).then_with(others)
                };
                crossings.sort_unstable_by(compare);
                for fibre in crossings.chunk_by(|a, b| compare(a, b).is_eq()) {
                    let member = |(number, &(_, entry, place)): (usize, &(_, u32, u8))| Member {
                        entry,
                        place,
                        opens_fibre: number == 0,
                    };
                    members
                        .extend(fibre.iter().enumerate().filter(|_| fibre.len() > 1).map(member));
                }
                starts.push(members.len());
            }
            members.shrink_to_fit();
            (band.start, starts, members)
        };
        Self { bands: sparse.bands(0).into_par_iter().map(band).collect() }
    }

    fn of(&self, slab: usize) -> impl Iterator<Item = &[Member]> {
        let (first, starts, members) =
            &self.bands[self.bands.partition_point(|band| band.0 <= slab) - 1];
        members[starts[slab - first]..starts[slab - first + 1]]
            .chunk_by(|_, next| !next.opens_fibre)
    }
}

/// A tensor that is the sum of `terms` in its unlisted cells, and a `power` of R in the listed ones.
struct Tensor<'a> {
    layers: &'a Layers<'a>,
    terms: &'a [Term],
    /// ω is o_c to this power too.
    power: i32,
    probes: Probes<'a>,
}

impl Tensor<'_> {
    /// What an entry holds beyond the terms.
    #[inline(always)]
    fn excess(&self, entry: &Entry, products: &mut [f64]) -> f64 {
        let rest = self.layers.rest(entry, products);
        (if self.power == 1 { rest } else { rest * rest }) - in_cell(self.terms, products)
    }

    /// ω.
    #[inline(always)]
    fn weight(&self, entry: &Entry, Crossing { place, cells, .. }: Crossing) -> f64 {
        if self.power == 1 {
            return cells;
        }
        let times = entry.others(place).filter(|&j| j == entry.slab).count();
        cells * cells * self.probes.echo(entry.later.len() + 1, times)
    }

    /// For each j: Σ_(j'≠j) x_j' times the sum of ω Π `values`, over the fibres (i, c) that have j and j'.
    fn across(&self, x: &[f64], values: &[f64], order: usize) -> Vec<f64> {
        if self.layers.missing == Missing::Repeated {
            let cells = factorial(order - 2) as f64;
            let weight =
                if self.power == 1 { cells } else { cells * cells * self.probes.echo(order, 0) };
            let mut sums = across_distinct(x, values, order - 1);
            crate::scale(&mut sums, weight * (order - 1) as f64);
            return sums;
        }
        let sums = tuple_sums(values.iter().copied(), order - 1, self.power, Missing::None);
        // Were the noise symmetric, the ω of the fibres with the same k - 1 indices would add up to o².
        let echo = if self.power == 1 { 0.0 } else { self.probes.symmetry.powi(2) };
        let fibres = (1.0 - echo) * sums[1] * sums[order - 2] + echo * sums[order - 1];
        let total: f64 = x.iter().sum();
        x.iter().map(|x| fibres * (total - x)).collect()
    }
}

impl Sparse {
    /// G x, for X itself.
    pub(super) fn gram_image(&self, x: &[f64]) -> Vec<f64> {
        let diagonal = self.diagonal.get_or_init(|| {
            let [_, diagonal] = self.by_slab([0, self.n()], |slab, _, sums| {
                for entry in self.entries(slab, Missing::None) {
                    let energy = entry.cells * entry.mean.powi(2) / entry.later.len() as f64;
                    entry.later.iter().for_each(|&j| sums[j as usize] += energy);
                }
            });
            diagonal
        });
        let fibres = self.fibres.get_or_init(|| SharedFibres::find(self));
        let [_, mut image] = self.by_slab([0, self.n()], |slab, _, image| {
            let cell = |entry: &Entry, fibre: Crossing| (fibre.cells, entry.mean);
            self.add_pairs(fibres, (slab, Missing::None), cell, x, image);
        });
        image.iter_mut().zip(diagonal).zip(x).for_each(|((y, g), x)| *y += g * x);
        image
    }

    /// Adds to the `images` of the vectors `xs` the pairs of a slab's entries that share a fibre. `cell`
    /// gives the weight of the fibre, and the value of the entry.
    #[inline(always)]
    fn add_pairs(
        &self,
        fibres: &SharedFibres,
        (slab, missing): (usize, Missing),
        mut cell: impl FnMut(&Entry, Crossing) -> (f64, f64),
        xs: &[f64],
        images: &mut [f64],
    ) {
        let (first, mut cells) = (self.span(slab).start, Vec::new());
        for members in fibres.of(slab) {
            cells.clear();
            for member in members {
                let entry = self.entry(slab, first + member.entry as usize);
                let fibre = entry.crossing(member.place.into());
                if !entry.is_in(missing) {
                    cells.push((fibre.index, cell(&entry, fibre)));
                }
            }
            for (x, image) in xs.chunks(self.n()).zip(images.chunks_mut(self.n())) {
                let along: f64 = cells.iter().map(|&(j, (_, value))| value * x[j]).sum();
                for &(j, (weight, value)) in &cells {
                    image[j] += weight * value * (along - value * x[j]);
                }
            }
        }
    }

    /// The images of the probes of G and of its flips, where R and R² have these `unlisted` terms.
    pub(super) fn probe_gram(
        &self,
        layers: &Layers,
        unlisted: &[Vec<Term>; 2],
        probes: Probes,
    ) -> [Vectors; 2] {
        let tensor =
            |power: i32| Tensor { layers, terms: &unlisted[power as usize - 1], power, probes };
        let mut of_gram = self.off_diagonal(&tensor(1), probes.of_gram);
        for (image, x) in of_gram.iter_mut().zip(probes.of_gram.iter()).filter(|_| self.leads) {
            let diagonal = probes.measured.gram_diagonal.iter().zip(x);
            image.iter_mut().zip(diagonal).for_each(|(y, (g, x))| *y += g * x);
        }
        [of_gram, self.off_diagonal(&tensor(2), probes.of_flips)]
    }

    /// The images of `xs` under Σ ω f fᵀ less its diagonal.
    fn off_diagonal(&self, tensor: &Tensor, xs: &Vectors) -> Vectors {
        let (n, count, &Tensor { layers, terms, .. }) = (self.n(), xs.count(), tensor);
        if count == 0 {
            return Vectors::new(n);
        }
        let fibres = self.fibres.get_or_init(|| SharedFibres::find(self));
        let along = |term| {
            let z = layers.vector(term);
            xs.iter().map(|x| dot(&z, x)).collect::<Vec<_>>()
        };
        let alongs = Vectors::from_rows(count, terms.iter().map(along));
        let [_, mut images] = self.by_slab([0, (n + terms.len()) * count], |slab, _, shared| {
            let mut products = layers.products();
            let cell = |entry: &Entry, fibre| {
                (tensor.weight(entry, fibre), tensor.excess(entry, &mut products))
            };
            let (images, factors) = shared.split_at_mut(n * count);
            self.add_pairs(fibres, (slab, layers.missing), cell, xs.as_flat(), images);
            if !terms.is_empty() {
                self.add_mixed(tensor, slab, (xs, &alongs), images, factors);
            }
        });
        let factors = images.split_off(n * count);
        let mut images = Vectors::from_flat(n, images);
        for (term, factors) in terms.iter().zip(factors.chunks(count)) {
            let z = layers.vector(term);
            images
                .iter_mut()
                .zip(factors)
                .for_each(|(image, &factor)| add_scaled(image, factor, &z));
        }

        let pairs = images.as_flat_mut().par_chunks_mut(n).zip(xs.as_flat().par_chunks(n));
        pairs.filter(|_| self.leads).for_each(|(image, x)| {
            for (left, right) in iproduct!(terms, terms) {
                let (z, mut marked) = (layers.vector(left), layers.vector(right));
                let mut values = z.clone();
                multiply(&mut values, &marked);
                multiply(&mut marked, x);
                let mut sums = tensor.across(&marked, &values, self.degree() + 1);
                multiply(&mut sums, &z);
                add_scaled(image, left.weight * right.weight, &sums);
            }
        });
        images
    }

    /// Adds a slab's (s lᵀ + l sᵀ) x for each of `xs`, which have these products `alongs` with the terms'
    /// vectors. The multiples of those vectors are not added to the `images`, but to their `factors`.
    fn add_mixed(
        &self,
        tensor: &Tensor,
        slab: usize,
        (xs, alongs): (&Vectors, &Vectors),
        images: &mut [f64],
        factors: &mut [f64],
    ) {
        let (n, count, &Tensor { layers, terms, .. }) = (self.n(), xs.count(), tensor);
        let (mut products, mut weights) = (layers.products(), vec![0.0; terms.len()]);
        for entry in self.entries_under(slab, layers) {
            let excess = tensor.excess(&entry, &mut products);
            for fibre in entry.crossings() {
                let (j, held) = (fibre.index, entry.others(fibre.place).chain([slab]));
                let scale = excess * tensor.weight(&entry, fibre);
                layers.multiply_over(held.clone(), &mut products);
                for (weight, term) in weights.iter_mut().zip(terms) {
                    *weight = scale * term.weight * term.of(&products);
                }
                for (probe, x) in xs.iter().enumerate() {
                    for (term, (weight, along)) in weights.iter().zip(alongs.iter()).enumerate() {
                        images[probe * n + j] += weight * along[probe];
                        factors[term * count + probe] += weight * x[j];
                    }
                }
                // That has counted l on the diagonal, and in any cells of the fibre that are missing.
                for hole in held.filter(|_| layers.missing == Missing::Repeated).chain([j]) {
                    let at = layers.at(hole);
                    let surplus: f64 = weights.iter().zip(terms).map(|(w, t)| w * t.of(at)).sum();
                    for (probe, x) in xs.iter().enumerate() {
                        images[probe * n + j] -= surplus * x[hole];
                        images[probe * n + hole] -= surplus * x[j];
                    }
                }
            }
        }
    }
}
