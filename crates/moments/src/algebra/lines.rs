//! Sixteen columns of a row in one cache line, and the two matrix products on such lines.
//!
//! Single precision is far finer than any sampling error here, and halves the traffic. Long sums go
//! through double precision. No product is fused with a sum, so every CPU rounds alike.

use std::ops::{Add, AddAssign, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use nalgebra::DMatrix;
use pulp::{Arch, Simd, WithSimd};

/// The columns in a line.
pub(crate) const LANES: usize = 16;
const HALF: usize = LANES / 2;
/// The sums that are kept in registers at once.
const REGISTERS: usize = 8;
/// The rows that are summed in single precision.
const STRETCH: usize = 128;

/// Some numbers of one row, which are added and multiplied side by side.
pub(crate) trait Lanes:
    Pod + Send + Sync + Add<Output = Self> + Sub<Output = Self> + Mul<f32, Output = Self> + AddAssign
{
    const ZERO: Self;

    /// Adds each lane to its own sum.
    fn add_to(self, sums: &mut [f64; LANES]);
}

macro_rules! lanes {
    ($name:ident, $count:expr, $bytes:literal) => {
        #[derive(Debug, Clone, Copy, Pod, Zeroable)]
        #[repr(C, align($bytes))]
        pub(crate) struct $name(pub(crate) [f32; $count]);

        impl $name {
            #[inline(always)]
            pub(crate) fn from_fn(lane: impl Fn(usize) -> f64) -> Self {
                Self(std::array::from_fn(|l| lane(l) as f32))
            }

            #[inline(always)]
            fn with(mut self, other: Self, operation: impl Fn(f32, f32) -> f32) -> Self {
                for lane in 0..$count {
                    self.0[lane] = operation(self.0[lane], other.0[lane]);
                }
                self
            }
        }

        impl Lanes for $name {
            const ZERO: Self = Self([0.0; $count]);

            #[inline(always)]
            fn add_to(self, sums: &mut [f64; LANES]) {
                sums.iter_mut().zip(self.0).for_each(|(sum, x)| *sum += f64::from(x));
            }
        }

        lanes!($name: Add::add, Sub::sub, Mul::mul);

        impl Mul<f32> for $name {
            type Output = Self;

            #[inline(always)]
            fn mul(self, factor: f32) -> Self {
                self * Self([factor; $count])
            }
        }

        impl AddAssign for $name {
            #[inline(always)]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }
    };
    ($name:ident: $($operator:ident::$method:ident),*) => {$(
        impl $operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(other, f32::$method)
            }
        }
    )*};
}

lanes!(Line, LANES, 64);
lanes!(HalfLine, HALF, 32);

pub(crate) fn flat(lines: &[Line]) -> &[f32] {
    cast_slice(lines)
}

/// For each sixteen columns of `matrix`, a line for each row.
pub(crate) fn panels_of(matrix: &DMatrix<f64>) -> Vec<Vec<Line>> {
    let line = |row, first: usize| Line::from_fn(|l| *matrix.get((row, first + l)).unwrap_or(&0.0));
    let panel = |first| (0..matrix.nrows()).map(|row| line(row, first)).collect();
    (0..matrix.ncols()).step_by(LANES).map(panel).collect()
}

/// A small matrix that is being summed, by panels of lines.
pub(crate) struct Sums {
    panels: Vec<Vec<[f64; LANES]>>,
    rows: usize,
    columns: usize,
}

impl Sums {
    pub(crate) fn new(rows: usize, columns: usize) -> Self {
        Self { panels: vec![vec![[0.0; LANES]; rows]; columns.div_ceil(LANES)], rows, columns }
    }

    pub(crate) fn panel(&mut self, panel: usize) -> &mut [[f64; LANES]] {
        &mut self.panels[panel]
    }

    pub(crate) fn into_matrix(self) -> DMatrix<f64> {
        DMatrix::from_fn(self.rows, self.columns, |r, c| self.panels[c / LANES][r][c % LANES])
    }
}

/// `out[i] += Σ_a rows[i stride + a] matrix[a]`.
pub(crate) fn combine(rows: &[f32], stride: usize, matrix: &[Line], out: &mut [Line]) {
    Arch::new().dispatch(Combine { rows, stride, matrix, out });
}

/// `sums[a] += Σ_i rows[i stride + a] lines[i]`.
pub(crate) fn accumulate(rows: &[f32], stride: usize, lines: &[Line], sums: &mut [[f64; LANES]]) {
    Arch::new().dispatch(Accumulate { rows, stride, lines, sums });
}

/// `sums[j] += Σ_a factors(a)[j] lines[a]`, for one register of the lines after another.
#[inline(always)]
fn add_multiples<S: Simd, const N: usize>(
    simd: S,
    lines: &[Line],
    factors: impl Fn(usize) -> [f32; N],
    sums: &mut [Line; N],
) {
    let parts = size_of::<Line>() / size_of::<S::f32s>();
    let (lines, sums): (&[S::f32s], &mut [S::f32s]) = (cast_slice(lines), cast_slice_mut(sums));
    for part in 0..parts {
        let mut held: [S::f32s; N] = std::array::from_fn(|j| sums[j * parts + part]);
        for (a, line) in lines.chunks_exact(parts).enumerate() {
            for (sum, factor) in held.iter_mut().zip(factors(a)) {
                *sum = simd.add_f32s(*sum, simd.mul_f32s(line[part], simd.splat_f32s(factor)));
            }
        }
        for (j, sum) in held.into_iter().enumerate() {
            sums[j * parts + part] = sum;
        }
    }
}

struct Combine<'a> {
    rows: &'a [f32],
    stride: usize,
    matrix: &'a [Line],
    out: &'a mut [Line],
}

impl Combine<'_> {
    /// Takes rows N at a time from `first` on, and returns the first that is left.
    #[inline(always)]
    fn by<S: Simd, const N: usize>(&mut self, simd: S, mut first: usize) -> usize {
        for out in self.out[first..].as_chunks_mut::<N>().0 {
            let rows: [&[f32]; N] = std::array::from_fn(|i| {
                &self.rows[(first + i) * self.stride..][..self.matrix.len()]
            });
            add_multiples(
                simd,
                self.matrix,
                #[inline(always)]
                |a| std::array::from_fn(|i| rows[i][a]),
                out,
            );
            first += N;
        }
        first
    }
}

impl WithSimd for Combine<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rest = self.by::<S, REGISTERS>(simd, 0);
        self.by::<S, 1>(simd, rest);
    }
}

struct Accumulate<'a> {
    rows: &'a [f32],
    stride: usize,
    lines: &'a [Line],
    sums: &'a mut [[f64; LANES]],
}

impl Accumulate<'_> {
    /// Takes sums N at a time from `first` on, and returns the first that is left.
    #[inline(always)]
    fn by<S: Simd, const N: usize>(&mut self, simd: S, mut first: usize) -> usize {
        for out in self.sums[first..].as_chunks_mut::<N>().0 {
            for (stretch, lines) in self.lines.chunks(STRETCH).enumerate() {
                let (stride, mut sums) = (self.stride, [Line::ZERO; N]);
                let rows = &self.rows[stretch * STRETCH * stride + first..];
                add_multiples(
                    simd,
                    lines,
                    #[inline(always)]
                    |i| *rows[i * stride..].first_chunk().expect("a row is whole"),
                    &mut sums,
                );
                for (sum, out) in sums.into_iter().zip(out.iter_mut()) {
                    sum.add_to(out);
                }
            }
            first += N;
        }
        first
    }
}

impl WithSimd for Accumulate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rest = self.by::<S, REGISTERS>(simd, 0);
        let rest = self.by::<S, { REGISTERS / 2 }>(simd, rest);
        self.by::<S, 1>(simd, rest);
    }
}
