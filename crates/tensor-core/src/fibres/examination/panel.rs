//! The SIMD kernels of the examination: a few fibres at a time, which share each load and store.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use pulp::Simd;

use crate::{Element, Vectors, add_scaled, folded::index::ROW_ALIGNMENT};

/// The fibres of a [`Panel`].
pub(super) const FIBRES: usize = 4;

/// Some vectors of one length, each padded with zeros to whole registers.
pub(super) struct Lines<T> {
    /// The values begin at `first`, which is the start of a cache line.
    buffer: Vec<T>,
    first: usize,
    width: usize,
    count: usize,
}

impl<T: Element> Lines<T> {
    pub(super) fn zeros(n: usize, count: usize) -> Self {
        let width = n.next_multiple_of(ROW_ALIGNMENT);
        let buffer = vec![T::zeroed(); count * width + ROW_ALIGNMENT];
        let first = (buffer.as_ptr().addr() / size_of::<T>()).wrapping_neg() % ROW_ALIGNMENT;
        Self { buffer, first, width, count }
    }

    pub(super) fn of(n: usize, vectors: &Vectors) -> Self {
        let mut lines = Self::zeros(n, vectors.count());
        for (line, vector) in vectors.iter().enumerate() {
            lines.line_mut(line).iter_mut().zip(vector).for_each(|(x, &v)| *x = T::from_f64(v));
        }
        lines
    }

    #[inline(always)]
    fn line(&self, line: usize) -> &[T] {
        &self.buffer[self.first + line * self.width..][..self.width]
    }

    #[inline(always)]
    pub(super) fn line_mut(&mut self, line: usize) -> &mut [T] {
        &mut self.buffer[self.first + line * self.width..][..self.width]
    }

    /// The lines from `first` on.
    #[inline(always)]
    pub(super) fn panel(&self, first: usize) -> Panel<'_, T> {
        Panel([self.line(first), self.line(first + 1), self.line(first + 2), self.line(first + 3)])
    }

    /// Adds each line, times its one of the `factors`, to `out`.
    #[inline(always)]
    pub(super) fn add_combination<S: Simd>(&self, simd: S, factors: &[T], out: &mut [T]) {
        let (panels, others) = factors.as_chunks();
        for (panel, &factors) in panels.iter().enumerate() {
            self.panel(panel * FIBRES).add_to(simd, factors, out);
        }
        for (line, &factor) in (panels.len() * FIBRES..).zip(others) {
            add_scaled(out, factor, self.line(line));
        }
    }

    /// Adds each line, times `factor`, to its one of the `totals`.
    pub(super) fn add_to<'t>(&self, totals: impl Iterator<Item = &'t mut [f64]>, factor: f64) {
        for (line, total) in totals.enumerate() {
            total.iter_mut().zip(self.line(line)).for_each(|(sum, &x)| *sum += factor * x.into());
        }
    }
}

/// Multiplies a `line` by `factor`, and writes the `squares` of its new entries.
#[inline(always)]
pub(super) fn scale_and_square<S: Simd, T: Element>(
    simd: S,
    factor: T,
    line: &mut [T],
    squares: &mut [T],
) {
    let line: &mut [T::Lanes<S>] = cast_slice_mut(line);
    for (x, square) in line.iter_mut().zip(cast_slice_mut(squares)) {
        *x = T::mul_lanes(simd, *x, T::splat(simd, factor));
        *square = T::mul_lanes(simd, *x, *x);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Panel<'a, T>([&'a [T]; FIBRES]);

#[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
impl<'a, T: Element> Panel<'a, T> {
    /// The first so many registers of each fibre.
    #[inline(always)]
    fn registers<L: Pod>(self, count: usize) -> [&'a [L]; FIBRES] {
        let mut registers: [&[L]; FIBRES] = [&[]; FIBRES];
        for f in 0..FIBRES {
            registers[f] = &cast_slice(self.0[f])[..count];
        }
        registers
    }

    /// Adds each fibre, times its one of the `weights`, to `out`.
    #[inline(always)]
    pub(super) fn add_to<S: Simd>(self, simd: S, weights: [T; FIBRES], out: &mut [T]) {
        self.add_powers::<S, false>(simd, weights, out);
    }

    /// The same with the squares of their entries.
    #[inline(always)]
    pub(super) fn add_squares_to<S: Simd>(self, simd: S, weights: [T; FIBRES], out: &mut [T]) {
        self.add_powers::<S, true>(simd, weights, out);
    }

    #[inline(always)]
    fn add_powers<S: Simd, const SQUARED: bool>(
        self,
        simd: S,
        weights: [T; FIBRES],
        out: &mut [T],
    ) {
        let out: &mut [T::Lanes<S>] = cast_slice_mut(out);
        let (fibres, mut factors) = (self.registers(out.len()), [Zeroable::zeroed(); FIBRES]);
        for f in 0..FIBRES {
            factors[f] = T::splat(simd, weights[f]);
        }
        for step in 0..out.len() {
            let mut sum = out[step];
            for f in 0..FIBRES {
                let x = fibres[f][step];
                let power = if SQUARED { T::mul_lanes(simd, x, x) } else { x };
                sum = T::mul_add(simd, power, factors[f], sum);
            }
            out[step] = sum;
        }
    }

    /// Adds Σ w f fᵀ x to the image of each of the `probes` x, over the fibres f and their `weights`.
    #[inline(always)]
    pub(super) fn add_projections<S: Simd>(
        self,
        simd: S,
        weights: [T; FIBRES],
        probes: &Lines<T>,
        images: &mut Lines<T>,
    ) {
        // Two probes give enough sums that none waits for its last addition.
        for first in (0..probes.count).step_by(2) {
            let pair = first..probes.count.min(first + 2);
            let x: &[T::Lanes<S>] = cast_slice(probes.line(first));
            let y = &cast_slice(probes.line(pair.end - 1))[..x.len()];
            let fibres = self.registers(x.len());
            let mut sums = [[T::Lanes::<S>::zeroed(); FIBRES]; 2];
            for step in 0..x.len() {
                for f in 0..FIBRES {
                    sums[0][f] = T::mul_add(simd, fibres[f][step], x[step], sums[0][f]);
                    sums[1][f] = T::mul_add(simd, fibres[f][step], y[step], sums[1][f]);
                }
            }
            let mut factors = [weights; 2];
            for f in 0..FIBRES {
                factors[0][f] = weights[f] * T::sum(simd, sums[0][f]);
                factors[1][f] = weights[f] * T::sum(simd, sums[1][f]);
            }
            for (probe, factors) in pair.zip(factors) {
                self.add_to(simd, factors, images.line_mut(probe));
            }
        }
    }
}
