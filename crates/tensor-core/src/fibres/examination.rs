//! The sums of [`Data::examine`](crate::Data::examine), in one sweep.

mod panel;

use std::{array::from_fn, iter::repeat_n};

use itertools::izip;

use self::panel::Panel;
use super::{Batch, FibrePass, Fibres, Lines};
use crate::{
    Contraction, Element, Error, Examined, Missing, Probes, Rest, Shape, Vectors, add_scaled, dot,
    multiply,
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
        let [spikes, of_gram, of_flips] =
            [&rest.spikes.vectors, probes.of_gram, probes.of_flips].map(Lines::of);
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
        let (n, unit, Probes { under, of_gram, of_flips, .. }) =
            (self.shape.n(), self.unit, self.probes);
        let [mut of_values, mut of_squares, mut of_fourths] = self.sum_slab(slab, fibres);
        let (mut of_values, mut of_squares) = (of_values.iter_mut(), of_squares.iter_mut());
        let add = |total: &mut [f64], power: i32, line: &[T]| {
            let factor = unit.powi(power);
            total.iter_mut().zip(line).for_each(|(sum, &x)| *sum += factor * x.into());
        };

        let mut shared = shared.chunks_mut(n);
        for (u, own, later, row, squares) in
            izip!(under.iter(), own.chunks_mut(n + 2), &mut shared, &mut of_values, &mut of_squares)
        {
            let mut variances = vec![0.0; n];
            add(&mut variances, 2, squares);
            add(&mut own[..n], 1, row);
            (own[n], own[n + 1]) = (variances.iter().sum(), dot(&variances, &variances));
            add_scaled(later, u[slab] * u[slab], &variances);
        }
        let powers = repeat_n(2, of_gram.count()).chain(repeat_n(4, of_flips.count() + 1));
        let lines = of_values.chain(of_squares).chain(of_fourths.iter_mut());
        izip!(shared, powers, lines).for_each(|(total, power, line)| add(total, power, line));
    }
}

impl<T: Element> Pass<'_, T> {
    /// Three sums over the fibres of a slab, in the pass's unit. That of their values has the rows of each M,
    /// and then the images under G. That of their squares has the variances of both, and that of their fourth
    /// powers the diagonal.
    fn sum_slab(&self, slab: usize, fibres: &Fibres<'_, T>) -> [Lines<T>; 3] {
        let (n, order, Probes { under, of_gram, of_flips, .. }) =
            (self.shape.n(), self.shape.order(), self.probes);
        let counts = [under.count() + of_gram.count(), under.count() + of_flips.count(), 1];
        let [mut of_values, mut of_squares, mut of_fourths] =
            counts.map(|count| Lines::zeros(n, count));
        let (mut lines, mut weights) = (Lines::for_batches(n, order), Vec::new());
        let (width, gain) = (lines.width(), self.unit.recip());
        let echoes: Vec<f64> = (0..order).map(|times| self.probes.echo(order, times)).collect();
        for batch in Batch::all(n, order) {
            fibres(&batch, gain, &mut lines);
            let entries = &mut lines.all_mut()[..batch.count * width];
            weights.clear();
            weights.extend(
                self.rest.spikes.iter().map(|(beta, u)| batch.products(-gain * beta * u[slab], u)),
            );
            Panel::<T, 0> { entries: self.spikes.all(), width }
                .add_to(entries, |fibre, spike| weights[spike][fibre]);
            if self.rest.missing != Missing::None {
                for (tuple, fibre) in batch.tuples().zip(entries.chunks_mut(width)) {
                    self.rest.clear_missing(slab, &tuple, fibre);
                }
            }

            let (entries, cells, times) = (&*entries, batch.orderings(), batch.times(slab));
            weights.clear();
            weights.extend(under.iter().map(|u| batch.products(1.0, u)));
            weights.iter_mut().for_each(|weights| multiply(weights, &cells));
            weights.extend(repeat_n(cells, of_gram.count()));
            let values = Panel::<T, 0> { entries, width };
            values.project(self.of_gram.all(), &mut weights[under.count()..]);
            values.add_to(of_values.all_mut(), |sum, fibre| weights[sum][fibre]);

            let flips = from_fn(|fibre| cells[fibre].powi(2) * echoes[times[fibre]]);
            weights.truncate(under.count());
            weights.as_flattened_mut().iter_mut().for_each(|weight| *weight *= *weight);
            weights.extend(repeat_n(flips, of_flips.count()));
            let squares = Panel::<T, 1> { entries, width };
            squares.project(self.of_flips.all(), &mut weights[under.count()..]);
            squares.add_to(of_squares.all_mut(), |sum, fibre| weights[sum][fibre]);
            Panel::<T, 2> { entries, width }.add_to(of_fourths.all_mut(), |_, fibre| flips[fibre]);
        }
        [of_values, of_squares, of_fourths]
    }
}
