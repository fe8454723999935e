//! The two types in which a tensor is stored.

use std::ops::{Add, AddAssign, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::folded::kernels::simd::widen;

/// How the entries of a tensor are stored. Long sums are taken in `f64` either way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Eight bytes an entry.
    #[default]
    F64,
    /// Four bytes an entry: half the memory, and twice the speed.
    F32,
}

impl Precision {
    /// The bytes of one entry.
    pub fn bytes(self) -> usize {
        match self {
            Self::F64 => size_of::<f64>(),
            Self::F32 => size_of::<f32>(),
        }
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::F64 => f64::EPSILON,
            Self::F32 => f32::EPSILON.into(),
        }
    }
}

/// Some entries, in whichever type they are stored. A function that takes these is compiled once, in its own
/// crate, where a generic one would be compiled again in each crate that calls it.
pub enum Entries<'a> {
    /// Those of [`Precision::F64`].
    F64(&'a mut [f64]),
    /// Those of [`Precision::F32`].
    F32(&'a mut [f32]),
}

impl<'a, T: Element> From<&'a mut [T]> for Entries<'a> {
    fn from(entries: &'a mut [T]) -> Self {
        if size_of::<T>() == size_of::<f64>() {
            Self::F64(cast_slice_mut(entries))
        } else {
            Self::F32(cast_slice_mut(entries))
        }
    }
}

/// A stored entry: `f64` or `f32`.
pub trait Element:
    Pod
    + Send
    + Sync
    + Into<f64>
    + AddAssign
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
{
    /// Sixteen zeros and then sixteen ones: any register's worth of them is a mask.
    #[doc(hidden)]
    const STEP: &[Self; 32];

    /// A SIMD register full of entries.
    type Lanes<S: Simd>: Pod;

    /// The nearest entry to `value`.
    fn from_f64(value: f64) -> Self;

    /// `value` in each lane.
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Lanes<S>;

    /// The sum of the lanes.
    fn sum<S: Simd>(simd: S, lanes: Self::Lanes<S>) -> Self;

    /// The values of one lane after those of another. The lanes come in no fixed order.
    fn interleave<S: Simd>(simd: S, registers: [Self::Lanes<S>; 4]) -> [Self::Lanes<S>; 4];

    /// a b in each lane.
    fn mul_lanes<S: Simd>(simd: S, a: Self::Lanes<S>, b: Self::Lanes<S>) -> Self::Lanes<S>;

    /// a b + c in each lane.
    fn mul_add<S: Simd>(
        simd: S,
        a: Self::Lanes<S>,
        b: Self::Lanes<S>,
        c: Self::Lanes<S>,
    ) -> Self::Lanes<S>;
}

/// What a kernel can read from memory: an [`Element`], or a byte of a rough copy.
pub(crate) trait Entry: Pod + Send + Sync {
    /// The type in which the kernel then works.
    type Value: Element;

    fn value(self) -> Self::Value;

    /// The values of a register's worth of entries, at the start of `entries`.
    fn load<S: Simd>(simd: S, entries: &[Self]) -> <Self::Value as Element>::Lanes<S>;
}

impl<T: Element> Entry for T {
    type Value = T;

    #[inline(always)]
    fn value(self) -> T {
        self
    }

    #[inline(always)]
    fn load<S: Simd>(_: S, entries: &[T]) -> T::Lanes<S> {
        load::<T, S>(entries)
    }
}

impl Entry for i8 {
    type Value = f32;

    #[inline(always)]
    fn value(self) -> f32 {
        self.into()
    }

    #[inline(always)]
    fn load<S: Simd>(simd: S, entries: &[i8]) -> S::f32s {
        widen(simd, &entries[..lanes::<f32, S>()])
    }
}

/// The entries in one register.
pub(crate) const fn lanes<T: Element, S: Simd>() -> usize {
    size_of::<T::Lanes<S>>() / size_of::<T>()
}

/// The register at the start of `entries`.
#[inline(always)]
pub(crate) fn load<T: Element, S: Simd>(entries: &[T]) -> T::Lanes<S> {
    pod_read_unaligned(cast_slice(&entries[..lanes::<T, S>()]))
}

/// The same, as a register of `f64`.
#[inline(always)]
pub(crate) fn load_as_f64<T: Element, S: Simd>(entries: &[T]) -> S::f64s {
    let (mut register, entries) = ([S::f64s::zeroed()], &entries[..lanes::<f64, S>()]);
    let values: &mut [f64] = cast_slice_mut(&mut register);
    for lane in 0..lanes::<f64, S>() {
        values[lane] = entries[lane].into();
    }
    register[0]
}

/// A factor that clears the lanes before `first`, and keeps the others.
#[inline(always)]
pub(crate) fn mask_before<T: Element, S: Simd>(first: usize) -> T::Lanes<S> {
    load::<T, S>(&T::STEP[T::STEP.len() / 2 - first..])
}

const fn step<T: Copy>(zero: T, one: T) -> [T; 32] {
    let (mut values, mut place) = ([one; 32], 0);
    while place < values.len() / 2 {
        (values[place], place) = (zero, place + 1);
    }
    values
}

impl Element for f64 {
    type Lanes<S: Simd> = S::f64s;
    const STEP: &[Self; 32] = &step(0.0, 1.0);

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: Self) -> S::f64s {
        simd.splat_f64s(value)
    }

    #[inline(always)]
    fn sum<S: Simd>(simd: S, lanes: S::f64s) -> Self {
        simd.reduce_sum_f64s(lanes)
    }

    #[inline(always)]
    fn interleave<S: Simd>(simd: S, registers: [S::f64s; 4]) -> [S::f64s; 4] {
        simd.interleave_shfl_f64s(registers)
    }

    #[inline(always)]
    fn mul_lanes<S: Simd>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s {
        simd.mul_f64s(a, b)
    }

    #[inline(always)]
    fn mul_add<S: Simd>(simd: S, a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s {
        simd.mul_add_e_f64s(a, b, c)
    }
}

impl Element for f32 {
    type Lanes<S: Simd> = S::f32s;
    const STEP: &[Self; 32] = &step(0.0, 1.0);

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: Self) -> S::f32s {
        simd.splat_f32s(value)
    }

    #[inline(always)]
    fn sum<S: Simd>(simd: S, lanes: S::f32s) -> Self {
        simd.reduce_sum_f32s(lanes)
    }

    #[inline(always)]
    fn interleave<S: Simd>(simd: S, registers: [S::f32s; 4]) -> [S::f32s; 4] {
        simd.interleave_shfl_f32s(registers)
    }

    #[inline(always)]
    fn mul_lanes<S: Simd>(simd: S, a: S::f32s, b: S::f32s) -> S::f32s {
        simd.mul_f32s(a, b)
    }

    #[inline(always)]
    fn mul_add<S: Simd>(simd: S, a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
        simd.mul_add_e_f32s(a, b, c)
    }
}
