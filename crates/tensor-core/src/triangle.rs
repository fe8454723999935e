//! The SIMD kernel of the unfolding: a packed triangle and its transpose, times a vector.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::{Simd, WithSimd};

use crate::{Element, add_scaled, element::lanes, simd::Aligned};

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
        let (size, lanes, zero) = (x.len(), lanes::<T, S>(), T::Lanes::<S>::zeroed());
        if size < lanes {
            let pairs = (0..size).flat_map(|j| (j..size).map(move |l| (j, l)));
            return pairs.zip(upper).for_each(|((j, l), &entry)| {
                y[j] += entry * x[l];
                y[l] += entry * x[j];
            });
        }
        let padded = size.next_multiple_of(lanes);
        let scratch: &mut [T] = scratch.take(2 * padded + 2 * lanes);
        scratch.fill(T::zeroed());
        let (masks, rest) = scratch.split_at_mut(2 * lanes);
        let (padded_x, transposed) = rest.split_at_mut(padded);
        masks[lanes..].fill(T::from_f64(1.0));
        padded_x[padded - size..].copy_from_slice(x);
        let load = |entries: &[T]| pod_read_unaligned::<T::Lanes<S>>(cast_slice(&entries[..lanes]));

        let mut start = 0;
        for (j, (&x_j, y_j)) in x.iter().zip(&mut *y).enumerate() {
            let (length, skipped) = (size - j, (padded - size + j) / lanes);
            let ragged = (length - 1) % lanes + 1;
            let (head, body) = (start + ragged, &upper[start + ragged..start + length]);
            let mut first = zero;
            if head >= lanes {
                // This reads the end of the row before, and multiplies it by zero.
                first =
                    T::mul_add(simd, load(&upper[head - lanes..]), load(&masks[ragged..]), zero);
            } else {
                let first: &mut [T] = cast_slice_mut(std::slice::from_mut(&mut first));
                first[lanes - ragged..].copy_from_slice(&upper[start..head]);
            }

            let factor = T::splat(simd, x_j);
            let xs: &[T::Lanes<S>] = &cast_slice(padded_x)[skipped..];
            let sums: &mut [T::Lanes<S>] = &mut cast_slice_mut(transposed)[skipped..];
            sums[0] = T::mul_add(simd, first, factor, sums[0]);
            // Two sums in turn, so that neither waits for its last addition.
            let mut dots = (T::mul_add(simd, first, xs[0], zero), zero);
            for ((&entries, &x), sum) in cast_slice(body).iter().zip(&xs[1..]).zip(&mut sums[1..]) {
                *sum = T::mul_add(simd, entries, factor, *sum);
                dots = (dots.1, T::mul_add(simd, entries, x, dots.0));
            }
            *y_j +=
                T::sum(simd, T::mul_add(simd, dots.0, T::splat(simd, T::from_f64(1.0)), dots.1));
            start += length;
        }
        add_scaled(y, T::from_f64(1.0), &transposed[padded - size..]);
    }
}
