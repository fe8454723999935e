//! The choice of SIMD instructions, made at run time.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};

use crate::{
    Element,
    element::{Entry, lanes, load},
};

/// The bytes of a cache line.
pub(crate) const CACHE_LINE: usize = 64;

/// A set of SIMD instructions that this CPU has.
#[derive(Debug, Clone, Copy)]
pub struct Instructions(Arch);

impl Instructions {
    /// The widest set.
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// Every set, from the portable one to the widest.
    pub fn available() -> Vec<Self> {
        let mut sets = vec![Self(Arch::Scalar)];
        #[cfg(target_arch = "x86_64")]
        sets.extend(pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))));
        sets.push(Self::best());
        sets.dedup_by_key(|set| set.name());
        sets
    }

    /// Runs `work`, compiled for this set. It and all that it calls must be `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.dispatch(work)
    }

    /// Runs `work` with the registers of this set.
    #[inline(always)]
    pub(crate) fn dispatch<W: WithSimd>(self, work: W) -> W::Output {
        self.0.dispatch(work)
    }

    pub(crate) fn dot<E: Entry>(self, a: &[E], b: &[E::Value]) -> E::Value {
        self.0.dispatch(Dot(a, b))
    }

    /// [`add_scaled`](crate::add_scaled), compiled for this set.
    pub fn add_scaled<T: Element>(self, y: &mut [T], factor: T, x: &[T]) {
        self.add_multiple(y, factor, x);
    }

    pub(crate) fn add_multiple<E: Entry>(self, y: &mut [E::Value], factor: E::Value, x: &[E]) {
        self.run(
            #[inline(always)]
            || add_multiple(y, factor, x),
        );
    }

    /// What the set is called.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Arch::V3(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "NEON",
            _ => "portable",
        }
    }
}

struct Dot<'a, E: Entry>(&'a [E], &'a [E::Value]);

impl<E: Entry> WithSimd for Dot<'_, E> {
    type Output = E::Value;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> E::Value {
        inner_product(simd, self.0, self.1)
    }
}

/// The inner product of two long vectors, over the length of the first.
#[inline(always)]
pub(crate) fn inner_product<S: Simd, T: Element, E: Entry<Value = T>>(
    simd: S,
    a: &[E],
    b: &[T],
) -> T {
    let lanes = lanes::<T, S>();
    let whole = a.len() - a.len() % (4 * lanes);
    let ((a, a_rest), (b, b_rest)) = (a.split_at(whole), b.split_at(whole));
    // Four sums, so that none waits for its last addition.
    let mut sums = [T::Lanes::<S>::zeroed(); 4];
    for (a, b) in a.chunks_exact(4 * lanes).zip(b.chunks_exact(4 * lanes)) {
        for (i, sum) in sums.iter_mut().enumerate() {
            let (a, b) = (E::load(simd, &a[i * lanes..]), load::<T, S>(&b[i * lanes..]));
            *sum = T::mul_add(simd, a, b, *sum);
        }
    }
    let ([a, b, c, d], one) = (sums, T::splat(simd, T::from_f64(1.0)));
    let total = T::mul_add(simd, T::mul_add(simd, a, one, b), one, T::mul_add(simd, c, one, d));
    a_rest.iter().zip(b_rest).fold(T::sum(simd, total), |sum, (a, &b)| sum + a.value() * b)
}

/// The sum of the lanes of each of four `registers`, in far fewer steps than one by one.
#[inline(always)]
pub(crate) fn sum_each<T: Element, S: Simd>(simd: S, registers: [T::Lanes<S>; 4]) -> [T; 4] {
    let ([a, b, c, d], one) = (T::interleave(simd, registers), T::splat(simd, T::from_f64(1.0)));
    let mut totals = [T::zeroed(); 4];
    if lanes::<T, S>() < 4 {
        return registers.map(|register| T::sum(simd, register));
    }
    let sums = [T::mul_add(simd, T::mul_add(simd, a, one, b), one, T::mul_add(simd, c, one, d))];
    for four in cast_slice::<_, T>(&sums).as_chunks::<4>().0 {
        totals.iter_mut().zip(four).for_each(|(total, &x)| *total += x);
    }
    totals
}

/// y += factor x, over the entries that both have.
#[inline(always)]
pub(crate) fn add_multiple<E: Entry>(y: &mut [E::Value], factor: E::Value, x: &[E]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x.value());
}

/// A register's worth of `bytes`, as numbers.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "pulp has no such conversion"))]
pub(crate) fn widen<S: Simd>(_: S, bytes: &[i8]) -> S::f32s {
    let mut padded = [0_i8; 16];
    padded[..lanes::<f32, S>()].copy_from_slice(bytes);
    #[cfg(target_arch = "x86_64")]
    {
        use bytemuck::cast;
        use std::arch::x86_64::{
            _mm256_cvtepi8_epi32, _mm256_cvtepi32_ps, _mm512_cvtepi8_epi32, _mm512_cvtepi32_ps,
        };
        let bytes = cast(padded);
        match lanes::<f32, S>() {
            // SAFETY: a set with registers of this width exists only where the CPU has AVX2.
            8 => return cast(unsafe { _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes)) }),
            // SAFETY: the same, with AVX-512.
            16 => return cast(unsafe { _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes)) }),
            _ => {}
        }
    }
    load::<f32, S>(&padded.map(f32::from))
}

/// Asks for `values` to be brought into the cache, where the hardware could not foresee their use.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    let Range { start, end } = values.as_ptr_range();
    let first = start.addr() / CACHE_LINE * CACHE_LINE;
    (first..end.addr()).step_by(CACHE_LINE).for_each(|line| prefetch_line(start.with_addr(line)));
}

/// Asks for the cache line at `address` to be brought into L1. Any address will do.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub fn prefetch_line<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch neither reads nor faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A scratch buffer that starts on a cache line, so that no SIMD load straddles two.
#[derive(Debug, Default)]
pub(crate) struct Aligned(Vec<u8>);

impl Aligned {
    /// Room for `length` values, which hold whatever was there. The buffer grows as it must.
    #[inline(always)]
    pub(crate) fn take<T: Pod>(&mut self, length: usize) -> &mut [T] {
        let bytes = length * size_of::<T>();
        if self.0.len() < bytes + CACHE_LINE {
            self.0 = vec![0; bytes + CACHE_LINE];
        }
        let skip = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        cast_slice_mut(&mut self.0[skip..][..bytes])
    }
}
