//! The SIMD kernel of the unfolding: a packed triangle and its transpose, times a vector.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use crate::{
    Element, add_scaled,
    element::{Entry, lanes, mask_before},
    folded::kernels::simd::{
        Aligned, CACHE_LINE, add_multiple, inner_product, prefetch_line, sum_each,
    },
};

/// The rows that share one pass over x and the sums.
const GROUP: usize = 4;
/// How many bytes beyond the next group they prefetch.
const AHEAD: usize = 2048;

/// y += (U + Uᵀ) x, where `upper` holds the rows of the upper triangle U one after another.
pub(crate) struct SymmetricProduct<'a, E: Entry> {
    pub(crate) upper: &'a [E],
    pub(crate) x: &'a [E::Value],
    pub(crate) y: &'a mut [E::Value],
    pub(crate) scratch: &'a mut Aligned,
}

impl<T: Element, E: Entry<Value = T>> WithSimd for SymmetricProduct<'_, E> {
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
            rows.add_plainly(simd);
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
struct Rows<'a, E: Entry> {
    upper: &'a [E],
    x: &'a [E::Value],
    y: &'a mut [E::Value],
    next: usize,
    start: usize,
}

impl<T: Element, E: Entry<Value = T>> Rows<'_, E> {
    #[inline(always)]
    fn add_plainly<S: Simd>(&mut self, simd: S) {
        let (j, row) = (self.next, &self.upper[self.start..][..self.x.len() - self.next]);
        let product = inner_product(simd, row, &self.x[j..]);
        self.y[j] += product;
        add_multiple(&mut self.y[j..], self.x[j], row);
        (self.next, self.start) = (j + 1, self.start + row.len());
    }

    /// Adds `COUNT` rows that begin in the same register: the first of `xs` and of Uᵀx's `sums`.
    #[inline(always)]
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
        let per_line = (CACHE_LINE / (lanes * size_of::<E>())).clamp(1, COUNT);
        let prefetch = |register: usize| {
            if register.is_multiple_of(per_line) {
                prefetch_line(upcoming.wrapping_add(register * lanes));
            }
        };
        let (length, x) = (self.x.len() - first, &self.x[first..][..COUNT]);
        // Each row reads the end of the one before, and multiplies it by zero.
        let skipped = (width - length) % lanes;
        let mut left = &self.upper[self.start - skipped..];
        let mut rows: [&[E]; COUNT] = [&[]; COUNT];
        let [mut dots, mut factors] = [[T::Lanes::<S>::zeroed(); GROUP]; 2];
        let mut sum = sums[0];
        for r in 0..COUNT {
            (rows[r], factors[r]) = (&left[..width], T::splat(simd, x[r]));
            left = &left[width - skipped - r - 1..];
            prefetch(r);
            let head = T::mul_lanes(simd, E::load(simd, rows[r]), mask_before::<T, S>(skipped + r));
            sum = T::mul_add(simd, head, factors[r], sum);
            dots[r] = T::mul_lanes(simd, head, xs[0]);
        }
        sums[0] = sum;
        for step in 1..xs.len() {
            let mut sum = sums[step];
            for r in 0..COUNT {
                prefetch(step * COUNT + r);
                let entries = E::load(simd, &rows[r][step * lanes..]);
                sum = T::mul_add(simd, entries, factors[r], sum);
                dots[r] = T::mul_add(simd, entries, xs[step], dots[r]);
            }
            sums[step] = sum;
        }
        let totals = sum_each::<T, S>(simd, dots);
        self.y[first..][..COUNT].iter_mut().zip(totals).for_each(|(y, total)| *y += total);
        self.next += COUNT;
        self.start += COUNT * length - COUNT * (COUNT - 1) / 2;
    }
}
