//! The sums of [`Data::examine`], in one sweep.

use super::{FibrePass, Fibres, tuples};
use crate::{
    Contraction, Data, Error, Examined, Instructions, Probes, Rest, Vectors, add_scaled, dot,
    orderings,
};

pub(crate) fn examine(
    data: &mut (impl Data + ?Sized),
    rest: Rest,
    probes: Probes,
) -> Result<Examined, Error> {
    let (n, order) = (data.info().shape.n(), data.order());
    let pass = Pass { n, order, rest, probes };
    let results = data.sweep(&pass)?;
    let (own, shared) = results.split_at(n * pass.own());
    let (later, shared) = shared.split_at(n * probes.under.count());
    let (of_gram, shared) = shared.split_at(n * probes.of_gram.count());
    let (of_flips, diagonal) = shared.split_at(n * probes.of_flips.count());

    let contraction = |(spike, later): (usize, &[f64])| {
        let rows = || own.chunks(pass.own()).map(|slab| &slab[spike * (n + 2)..][..n + 2]);
        Contraction {
            matrix: Some(Vectors::from_rows(n, rows().map(|row| &row[..n]))),
            squares: rows().map(|row| dot(&row[..n], &row[..n])).sum(),
            spread: rows().map(|row| row[n + 1]).sum(),
            row_variances: rows().map(|row| row[n]).collect(),
            later_variances: later.to_vec(),
        }
    };
    let entries = of_flips.iter().zip(probes.of_flips.as_flat()).zip(diagonal.iter().cycle());
    Ok(Examined {
        of_gram: Vectors::from_flat(n, of_gram.to_vec()),
        of_flips: Vectors::from_flat(n, entries.map(|((y, x), v)| y - v * x).collect()),
        under: later.chunks(n).enumerate().map(contraction).collect(),
    })
}

struct Pass<'a> {
    n: usize,
    order: usize,
    rest: Rest<'a>,
    probes: Probes<'a>,
}

impl FibrePass for Pass<'_> {
    /// For each contraction: a row of M, and the sums of its entries' variances and of their squares.
    fn own(&self) -> usize {
        self.probes.under.count() * (self.n + 2)
    }

    /// The variances of each Mᵀ u, the images of the probes, and the diagonal that the last must lack.
    fn shared(&self) -> usize {
        let Probes { of_gram, of_flips, under, .. } = self.probes;
        (under.count() + of_gram.count() + of_flips.count() + 1) * self.n
    }

    fn add_slab(&self, slab: usize, fibres: &Fibres<'_>, own: &mut [f64], shared: &mut [f64]) {
        Instructions::best().run(
            #[inline(always)]
            || self.add(slab, fibres, own, shared),
        );
    }
}

impl Pass<'_> {
    #[inline(always)]
    fn add(&self, slab: usize, fibres: &Fibres<'_>, own: &mut [f64], shared: &mut [f64]) {
        let (n, Probes { of_gram, of_flips, under, .. }) = (self.n, self.probes);
        let (mut fibre, mut squares) = (vec![0.0; n], vec![0.0; n]);
        let mut variances = Vectors::zeros(n, under.count());
        let (later, shared) = shared.split_at_mut(n * under.count());
        for tuple in tuples(n, self.order) {
            fibres(&tuple, &mut fibre);
            self.rest.subtract(slab, &tuple, &mut fibre);
            squares.iter_mut().zip(&fibre).for_each(|(square, r)| *square = r * r);
            let cells = orderings(&tuple) as f64;
            for ((u, row), variances) in
                under.iter().zip(own.chunks_mut(n + 2)).zip(variances.iter_mut())
            {
                let weight = tuple.iter().fold(cells, |weight, &j| weight * u[j]);
                add_scaled(row, weight, &fibre);
                add_scaled(variances, weight * weight, &squares);
            }

            let mut images = shared.chunks_mut(n);
            for (x, image) in of_gram.iter().zip(&mut images) {
                add_scaled(image, cells * dot(&fibre, x), &fibre);
            }
            let times = tuple.iter().filter(|&&j| j == slab).count();
            let weight = cells * cells * self.probes.echo(self.order, times);
            for (x, image) in of_flips.iter().zip(&mut images) {
                add_scaled(image, weight * dot(&squares, x), &squares);
            }
            for diagonal in images.filter(|_| !of_flips.is_empty()) {
                diagonal
                    .iter_mut()
                    .zip(&squares)
                    .for_each(|(sum, square)| *sum += weight * square * square);
            }
        }
        for (row, variances) in own.chunks_mut(n + 2).zip(variances.iter()) {
            (row[n], row[n + 1]) = (variances.iter().sum(), dot(variances, variances));
        }
        for ((later, u), variances) in later.chunks_mut(n).zip(under.iter()).zip(variances.iter()) {
            add_scaled(later, u[slab] * u[slab], variances);
        }
    }
}
