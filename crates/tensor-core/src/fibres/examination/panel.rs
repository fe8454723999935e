//! The SIMD kernels of the examination: two small matrix products with a batch of fibres.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use crate::{Element, Instructions, fibres::batch::BATCH, folded::kernels::simd::sum_each};

/// The most outputs whose sums, two registers for each, are held at once.
const OUTPUTS: usize = 6;
/// The lines whose inner products with two probes are taken at once.
const LINES: usize = 4;

/// Some lines of one `width`, with each entry squared so many times.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a, T, const SQUARINGS: usize> {
    pub(super) entries: &'a [T],
    pub(super) width: usize,
}

impl<'a, T: Element, const SQUARINGS: usize> Panel<'a, T, SQUARINGS> {
    /// Adds to each line of `outputs` these lines, times `weight(output, line)`.
    pub(super) fn add_to(self, outputs: &mut [T], weight: impl Fn(usize, usize) -> f64) {
        let groups = self.entries.chunks(BATCH * self.width);
        for (first_line, entries) in (0..).step_by(BATCH).zip(groups) {
            let tiles = outputs.chunks_mut(OUTPUTS * self.width);
            for (first, outputs) in (0..).step_by(OUTPUTS).zip(tiles) {
                let mut weights = [[T::zeroed(); BATCH]; OUTPUTS];
                for (output, weights) in (first..).zip(&mut weights[..outputs.len() / self.width]) {
                    for (line, w) in (first_line..).zip(&mut weights[..entries.len() / self.width])
                    {
                        *w = T::from_f64(weight(output, line));
                    }
                }
                let panel = Self { entries, ..self };
                Instructions::best().dispatch(Combination { panel, weights: &weights, outputs });
            }
        }
    }

    /// Multiplies each of the `weights` by the inner product of its line with its one of the `probes`.
    pub(super) fn project(self, probes: &[T], weights: &mut [[f64; BATCH]]) {
        Instructions::best().dispatch(Projection { panel: self, probes, weights });
    }

    #[inline(always)]
    fn power<S: Simd>(simd: S, mut entries: T::Lanes<S>) -> T::Lanes<S> {
        for _ in 0..SQUARINGS {
            entries = T::mul_lanes(simd, entries, entries);
        }
        entries
    }
}

struct Combination<'a, T, const SQUARINGS: usize> {
    panel: Panel<'a, T, SQUARINGS>,
    weights: &'a [[T; BATCH]; OUTPUTS],
    outputs: &'a mut [T],
}

impl<T: Element, const SQUARINGS: usize> WithSimd for Combination<'_, T, SQUARINGS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.outputs.len() / self.panel.width {
            1 => self.add::<S, 1>(simd),
            2 => self.add::<S, 2>(simd),
            3 => self.add::<S, 3>(simd),
            4 => self.add::<S, 4>(simd),
            5 => self.add::<S, 5>(simd),
            _ => self.add::<S, OUTPUTS>(simd),
        }
    }
}

impl<T: Element, const SQUARINGS: usize> Combination<'_, T, SQUARINGS> {
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn add<S: Simd, const COUNT: usize>(self, simd: S) {
        let outputs = cast_slice_mut::<T, T::Lanes<S>>(self.outputs).as_chunks_mut::<2>().0;
        let inputs = cast_slice::<T, T::Lanes<S>>(self.panel.entries).as_chunks::<2>().0;
        let (steps, lines) = (outputs.len() / COUNT, self.panel.entries.len() / self.panel.width);
        for step in 0..steps {
            let mut sums = [[T::Lanes::<S>::zeroed(); 2]; COUNT];
            for o in 0..COUNT {
                sums[o] = outputs[o * steps + step];
            }
            for line in 0..lines.min(BATCH) {
                let [a, b] = inputs[line * steps + step];
                let (a, b) =
                    (Panel::<T, SQUARINGS>::power(simd, a), Panel::<T, SQUARINGS>::power(simd, b));
                for o in 0..COUNT {
                    let weight = T::splat(simd, self.weights[o][line]);
                    sums[o][0] = T::mul_add(simd, a, weight, sums[o][0]);
                    sums[o][1] = T::mul_add(simd, b, weight, sums[o][1]);
                }
            }
            for o in 0..COUNT {
                outputs[o * steps + step] = sums[o];
            }
        }
    }
}

struct Projection<'a, T, const SQUARINGS: usize> {
    panel: Panel<'a, T, SQUARINGS>,
    probes: &'a [T],
    weights: &'a mut [[f64; BATCH]],
}

impl<T: Element, const SQUARINGS: usize> WithSimd for Projection<'_, T, SQUARINGS> {
    type Output = ();

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn with_simd<S: Simd>(self, simd: S) {
        let Panel { entries, width } = self.panel;
        for (tile, entries) in entries.chunks(LINES * width).enumerate() {
            for (probes, weights) in self.probes.chunks(2 * width).zip(self.weights.chunks_mut(2)) {
                // A short tile repeats its last line, and a lone probe itself.
                let x: &[T::Lanes<S>] = cast_slice(&probes[..width]);
                let y = &cast_slice(&probes[probes.len() - width..])[..x.len()];
                let mut lines = [x; LINES];
                for l in 0..LINES {
                    let start = (l * width).min(entries.len() - width);
                    lines[l] = &cast_slice(&entries[start..])[..x.len()];
                }
                let mut sums = [[T::Lanes::<S>::zeroed(); LINES]; 2];
                for step in 0..x.len() {
                    for l in 0..LINES {
                        let power = Panel::<T, SQUARINGS>::power(simd, lines[l][step]);
                        sums[0][l] = T::mul_add(simd, power, x[step], sums[0][l]);
                        sums[1][l] = T::mul_add(simd, power, y[step], sums[1][l]);
                    }
                }
                let totals = [sum_each::<T, S>(simd, sums[0]), sum_each::<T, S>(simd, sums[1])];
                for (weights, totals) in weights.iter_mut().zip(totals) {
                    let weights = &mut weights.as_chunks_mut::<LINES>().0[tile];
                    weights.iter_mut().zip(totals).for_each(|(w, total)| *w *= total.into());
                }
            }
        }
    }
}
