//! The sums of [`Data::examine`](crate::Data::examine), in one sweep.

mod panel;

use itertools::izip;
use pulp::{Simd, WithSimd};

use self::panel::{FIBRES, Lines, scale_and_square};
use super::{FibrePass, Fibres, tuples};
use crate::{
    Contraction, Element, Error, Examined, Instructions, Probes, Rest, Shape, Vectors, add_scaled,
    dot, orderings,
};

/// Examines a `rest`, whose fibres `sweep` shows. The sums within a slab are taken in `T`.
pub(crate) fn examine<T: Element>(
    shape: Shape,
    rest: Rest,
    probes: Probes,
    sweep: impl FnOnce(&dyn FibrePass<T>) -> Result<Vec<f64>, Error>,
) -> Result<Examined, Error> {
    let (n, pass) = (shape.n(), Pass::<T>::new(shape, rest, probes));
    let results = sweep(&pass)?;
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

struct Pass<'a, T> {
    shape: Shape,
    rest: Rest<'a>,
    probes: Probes<'a>,
    /// About the size of the rest's cells, in which their fourth powers fit an `f32`.
    unit: f64,
    spikes: Lines<T>,
    of_gram: Lines<T>,
    of_flips: Lines<T>,
}

impl<'a, T: Element> Pass<'a, T> {
    fn new(shape: Shape, rest: Rest<'a>, probes: Probes<'a>) -> Self {
        let size = (probes.measured.energy() / shape.cells() as f64).sqrt();
        let unit = if size.is_normal() { size.log2().round().exp2() } else { 1.0 };
        let [spikes, of_gram, of_flips] = [&rest.spikes.vectors, probes.of_gram, probes.of_flips]
            .map(|vectors| Lines::of(shape.n(), vectors));
        Self { shape, rest, probes, unit, spikes, of_gram, of_flips }
    }
}

impl<T: Element> FibrePass<T> for Pass<'_, T> {
    /// For each contraction: a row of M, and the sums of its entries' variances and of their squares.
    fn own(&self) -> usize {
        self.probes.under.count() * (self.shape.n() + 2)
    }

    /// The variances of each Mᵀ u, the images of the probes, and the diagonal that the last must lack.
    fn shared(&self) -> usize {
        let Probes { of_gram, of_flips, under, .. } = self.probes;
        (under.count() + of_gram.count() + of_flips.count() + 1) * self.shape.n()
    }

    fn add_slab(&self, slab: usize, fibres: &Fibres<'_, T>, own: &mut [f64], shared: &mut [f64]) {
        let sums = Instructions::best().dispatch(Slab { pass: self, slab, fibres });
        let (n, unit, under) = (self.shape.n(), self.unit, self.probes.under);
        let (later, shared) = shared.split_at_mut(n * under.count());
        let (of_gram, of_flips) = shared.split_at_mut(n * self.probes.of_gram.count());
        sums.of_gram.add_to(of_gram.chunks_mut(n), unit.powi(2));
        let (of_flips, diagonal) = of_flips.split_at_mut(n * self.probes.of_flips.count());
        sums.of_flips.add_to(of_flips.chunks_mut(n), unit.powi(4));
        sums.diagonal.add_to([diagonal].into_iter(), unit.powi(4));

        let mut variances = Vectors::zeros(n, under.count());
        sums.variances.add_to(variances.iter_mut(), unit.powi(2));
        sums.rows.add_to(own.chunks_mut(n + 2).map(|row| &mut row[..n]), unit);
        for (row, later, u, variances) in
            izip!(own.chunks_mut(n + 2), later.chunks_mut(n), under.iter(), variances.iter())
        {
            (row[n], row[n + 1]) = (variances.iter().sum(), dot(variances, variances));
            add_scaled(later, u[slab] * u[slab], variances);
        }
    }
}

/// The sums over the fibres of one slab, in the pass's unit.
struct Sums<T> {
    rows: Lines<T>,
    variances: Lines<T>,
    of_gram: Lines<T>,
    of_flips: Lines<T>,
    diagonal: Lines<T>,
}

struct Slab<'a, T> {
    pass: &'a Pass<'a, T>,
    slab: usize,
    fibres: &'a Fibres<'a, T>,
}

impl<T: Element> WithSimd for Slab<'_, T> {
    type Output = Sums<T>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Sums<T> {
        let Self { pass, slab, fibres } = self;
        let (n, order, Probes { under, of_gram, of_flips, .. }) =
            (pass.shape.n(), pass.shape.order(), pass.probes);
        let zeros = |count| Lines::<T>::zeros(n, count);
        let mut sums = Sums {
            rows: zeros(under.count()),
            variances: zeros(under.count()),
            of_gram: zeros(of_gram.count()),
            of_flips: zeros(of_flips.count()),
            diagonal: zeros(1),
        };
        let [mut values, mut squares] = [FIBRES; 2].map(zeros);
        let (mut fitted, inverse) = (Vec::new(), T::from_f64(pass.unit.recip()));
        let (mut tuples, mut batch) = (tuples(n, order), Vec::new());
        loop {
            batch.clear();
            batch.extend(tuples.by_ref().take(FIBRES));
            if batch.is_empty() {
                return sums;
            }
            // A short batch leaves old fibres in the panel, whose weights are zero.
            let (mut cells, mut flips) = ([0.0; FIBRES], [0.0; FIBRES]);
            for (place, tuple) in batch.iter().enumerate() {
                let fibre = values.line_mut(place);
                fibres(tuple, &mut fibre[..n]);
                fitted.clear();
                fitted.extend(pass.rest.factors(slab, tuple).map(T::from_f64));
                pass.spikes.add_combination(simd, &fitted, fibre);
                pass.rest.clear_missing(slab, tuple, fibre);
                scale_and_square(simd, inverse, fibre, squares.line_mut(place));
                let times = tuple.iter().filter(|&&j| j == slab).count();
                cells[place] = orderings(tuple) as f64;
                flips[place] = cells[place].powi(2) * pass.probes.echo(order, times);
            }

            let (values, squares) = (values.panel(0), squares.panel(0));
            for (spike, u) in under.iter().enumerate() {
                let mut weights = cells;
                for (weight, tuple) in weights.iter_mut().zip(&batch) {
                    tuple.iter().for_each(|&j| *weight *= u[j]);
                }
                values.add_to(simd, weights.map(T::from_f64), sums.rows.line_mut(spike));
                let weights = weights.map(|weight| T::from_f64(weight * weight));
                squares.add_to(simd, weights, sums.variances.line_mut(spike));
            }
            let [cells, flips] = [cells.map(T::from_f64), flips.map(T::from_f64)];
            values.add_projections(simd, cells, &pass.of_gram, &mut sums.of_gram);
            squares.add_projections(simd, flips, &pass.of_flips, &mut sums.of_flips);
            squares.add_squares_to(simd, flips, sums.diagonal.line_mut(0));
        }
    }
}
