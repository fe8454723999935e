//! The SIMD kernel of the unfolding: a packed triangle and its transpose, times a vector.

use std::array::from_fn;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use crate::{
    Element, add_scaled, dot,
    element::{lanes, load, mask_before},
    folded::kernels::simd::{Aligned, prefetch_line},
};

/// The rows that share one pass over x and the sums.
const GROUP: usize = 4;
/// How many bytes beyond the next group they prefetch.
const AHEAD: usize = 2048;

/// y += (U + Uᵀ) x, where `upper` holds the rows of the upper triangle U one after another.
pub(crate) struct SymmetricProduct<'a, T> {
    pub(crate) upper: &'a [T],
    pub(crate) x: &'a [T],
    pub(crate) y: &'a mut [T],
    pub(crate) scratch: &'a mut Aligned,
}

impl<T: Element> WithSimd for SymmetricProduct<'_, T> {
    type Output = ();

    /// Rows are short, and all end at the last column. So registers are lined up with that end:
    /// each row then meets the same registers of x and y, and only its first one is ragged.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { upper, x, y, scratch } = self;
        let (size, lanes) = (x.len(), lanes::<T, S>());
        // The first row has no other before it that its ragged register could reach back into.
        let mut rows = Rows { upper, x, y, next: 0, start: 0 };
        while rows.next < size && rows.start + (size - rows.next - 1) % lanes + 1 < lanes {
            rows.add_plainly();
        }
        if rows.next == size {
            return;
        }

        let padded = size.next_multiple_of(lanes);
        let scratch: &mut [T] = scratch.take(2 * padded);
        scratch.fill(T::zeroed());
        let (padded_x, transposed) = scratch.split_at_mut(padded);
        padded_x[padded - size..].copy_from_slice(x);
        while rows.next < size {
            let (length, skipped) = (size - rows.next, (padded - size + rows.next) / lanes);
            let xs = &cast_slice(padded_x)[skipped..];
            let sums = &mut cast_slice_mut(transposed)[skipped..];
            if (length - 1) % lanes + 1 >= GROUP {
                rows.add::<S, GROUP>(simd, xs, sums);
            } else {
                rows.add::<S, 1>(simd, xs, sums);
            }
        }
        add_scaled(rows.y, T::from_f64(1.0), &transposed[padded - size..]);
    }
}

/// The rows from the `next` on, which begins at `start`.
struct Rows<'a, T> {
    upper: &'a [T],
    x: &'a [T],
    y: &'a mut [T],
    next: usize,
    start: usize,
}

impl<T: Element> Rows<'_, T> {
    #[inline(always)]
    fn add_plainly(&mut self) {
        let (j, row) = (self.next, &self.upper[self.start..][..self.x.len() - self.next]);
        self.y[j] += dot(row, &self.x[j..]);
        add_scaled(&mut self.y[j..], self.x[j], row);
        (self.next, self.start) = (j + 1, self.start + row.len());
    }

    /// Adds `COUNT` rows that begin in the same register: the first of `xs` and of Uᵀx's `sums`.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn add<S: Simd, const COUNT: usize>(
        &mut self,
        simd: S,
        xs: &[T::Lanes<S>],
        sums: &mut [T::Lanes<S>],
    ) {
        let (first, lanes) = (self.next, lanes::<T, S>());
        let (width, sums) = (xs.len() * lanes, &mut sums[..xs.len()]);
        // The hardware does not follow rows that are read side by side and end so soon.
        let upcoming =
            self.upper.as_ptr().wrapping_add(self.start + COUNT * width).wrapping_byte_add(AHEAD);
        let mut rows: [&[T]; COUNT] = [&[]; COUNT];
        let mut dots = [T::Lanes::<S>::zeroed(); COUNT];
        let factors: [_; COUNT] = from_fn(
            #[inline(always)]
            |r| T::splat(simd, self.x[first + r]),
        );
        for r in 0..COUNT {
            let length = self.x.len() - first - r;
            self.start += length;
            // This reads the end of the row before, and multiplies it by zero.
            rows[r] = &self.upper[self.start - width..][..width];
            prefetch_line(upcoming.wrapping_add(r * lanes));
            let head =
                T::mul_lanes(simd, load::<T, S>(rows[r]), mask_before::<T, S>(width - length));
            sums[0] = T::mul_add(simd, head, factors[r], sums[0]);
            dots[r] = T::mul_lanes(simd, head, xs[0]);
        }
        for step in 1..xs.len() {
            let mut sum = sums[step];
            for r in 0..COUNT {
                prefetch_line(upcoming.wrapping_add((step * COUNT + r) * lanes));
                let entries = load::<T, S>(&rows[r][step * lanes..]);
                sum = T::mul_add(simd, entries, factors[r], sum);
                dots[r] = T::mul_add(simd, entries, xs[step], dots[r]);
            }
            sums[step] = sum;
        }
        for r in 0..COUNT {
            self.y[first + r] += T::sum(simd, dots[r]);
        }
        self.next += COUNT;
    }
}
