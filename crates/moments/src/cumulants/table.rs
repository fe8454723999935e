//! A table of samples, and its whitening.

use std::ops::Range;

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{
    Error,
    algebra::{eigen, scale_columns, sum_in_order},
};

/// The rows that are converted at once.
pub(super) const STRETCH: usize = 512;
/// A direction with less than this share of the largest variance is rounding, or the rounding of
/// single precision: the columns are collinear.
const COLLINEAR: f64 = 1e-12;
/// A column that varies by less than this share of its size varies by rounding alone.
const CONSTANT: f64 = 4.0 * f64::EPSILON;

/// The entries of a table.
#[derive(Debug, Clone, Copy)]
pub enum Values<'a> {
    /// In double precision.
    F64(&'a [f64]),
    /// In single precision.
    F32(&'a [f32]),
}

/// A table with a sample in each row.
#[derive(Debug, Clone, Copy)]
pub struct Table<'a> {
    /// Row i and column j are at `i * strides[0] + j * strides[1]`.
    pub values: Values<'a>,
    /// The number of samples.
    pub rows: usize,
    /// The number of variables.
    pub columns: usize,
    /// The steps between rows and between columns, in entries.
    pub strides: [usize; 2],
}

impl<'a> Table<'a> {
    /// A table whose rows stand one after another.
    pub fn from_rows(values: &'a [f64], columns: usize) -> Self {
        let rows = values.len().checked_div(columns).unwrap_or(0);
        Self { values: Values::F64(values), rows, columns, strides: [columns, 1] }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let length = match self.values {
            Values::F64(values) => values.len(),
            Values::F32(values) => values.len(),
        };
        let last = |count: usize, stride: usize| (count as u128 - 1) * stride as u128;
        let fits = self.rows.min(self.columns) == 0
            || last(self.rows, self.strides[0]) + last(self.columns, self.strides[1])
                < length as u128;
        fits.then_some(()).ok_or(Error::Malformed("values, shape and strides of the table"))
    }

    /// Some samples, as columns.
    fn samples(&self, rows: Range<usize>) -> DMatrix<f64> {
        fn read<T: Copy + Into<f64>>(table: &Table, values: &[T], rows: Range<usize>) -> Vec<f64> {
            let mut out = Vec::with_capacity(rows.len() * table.columns);
            for row in rows.map(|row| &values[row * table.strides[0]..]) {
                match table.strides[1] {
                    1 => out.extend(row[..table.columns].iter().map(|&x| x.into())),
                    stride => out.extend((0..table.columns).map(|j| row[j * stride].into())),
                }
            }
            out
        }
        let entries = match self.values {
            Values::F64(values) => read(self, values, rows.clone()),
            Values::F32(values) => read(self, values, rows.clone()),
        };
        DMatrix::from_vec(self.columns, rows.len(), entries)
    }

    /// Some samples as columns, less `centre` and times `factors`.
    pub(super) fn centred(
        &self,
        rows: Range<usize>,
        centre: &[f64],
        factors: &[f64],
    ) -> DMatrix<f64> {
        let mut samples = self.samples(rows);
        for sample in samples.as_mut_slice().chunks_exact_mut(self.columns) {
            let terms = sample.iter_mut().zip(centre).zip(factors);
            terms.for_each(|((x, centre), factor)| *x = (*x - centre) * factor);
        }
        samples
    }

    /// The least, the mean and the largest of each column.
    fn extents(&self) -> Result<Vec<[f64; 3]>, Error> {
        let empty = vec![[f64::INFINITY, 0.0, f64::NEG_INFINITY]; self.columns];
        let join = |a: &mut [f64; 3], b: [f64; 3]| {
            *a = [
                if b[0] < a[0] { b[0] } else { a[0] },
                a[1] + b[1],
                if b[2] > a[2] { b[2] } else { a[2] },
            ];
        };
        let weight = 1.0 / self.rows as f64;
        let part = |rows: Range<usize>| {
            let (samples, mut extents) = (self.samples(rows.clone()), empty.clone());
            for sample in samples.as_slice().chunks_exact(self.columns) {
                extents.iter_mut().zip(sample).for_each(|(all, &x)| join(all, [x, x * weight, x]));
            }
            if extents.iter().all(|extent| extent[1].is_finite()) {
                return Ok(extents);
            }
            let place = samples.iter().position(|x| !x.is_finite()).unwrap_or(0);
            let (row, column) = (rows.start + place / self.columns, place % self.columns);
            Err(Error::NotFinite { row, column, value: samples[place] })
        };
        let parts: Vec<_> =
            stretches(0..self.rows).collect::<Vec<_>>().into_par_iter().map(part).collect();
        parts.into_iter().try_fold(empty.clone(), |mut all, part| {
            all.iter_mut().zip(part?).for_each(|(all, part)| join(all, part));
            Ok(all)
        })
    }
}

pub(super) fn stretches(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(STRETCH).map(move |first| first..rows.end.min(first + STRETCH))
}

/// The map from a sample x to y = `forward` ((x - `mean`) ∘ `factors`), whose covariance is the
/// identity. It has as many dimensions as the columns span.
pub(super) struct Whitening {
    pub(super) mean: Vec<f64>,
    /// One over each column's range, which keeps squares from overflowing; 0 if it is constant.
    pub(super) factors: Vec<f64>,
    pub(super) forward: DMatrix<f64>,
    /// The way back, to columns of variance 1.
    pub(super) backward: DMatrix<f64>,
    /// The columns' standard deviations.
    pub(super) deviations: Vec<f64>,
}

impl Whitening {
    pub(super) fn new(table: &Table) -> Result<Self, Error> {
        let (extents, columns) = (table.extents()?, table.columns);
        let mean: Vec<f64> =
            extents.iter().map(|&[low, mean, high]| mean.clamp(low, high)).collect();
        let factor = |&[low, _, high]: &[f64; 3]| {
            let varies = high - low > (CONSTANT * high.abs()).max(f64::MIN_POSITIVE);
            if varies { 0.5 / (high / 2.0 - low / 2.0) } else { 0.0 }
        };
        let factors: Vec<f64> = extents.iter().map(factor).collect();
        if factors.iter().all(|&factor| factor == 0.0) {
            return Err(Error::Constant);
        }
        let covariance = sum_in_order(table.rows, STRETCH.max(8 * columns), |rows| {
            let mut sum = DMatrix::zeros(columns, columns);
            for samples in stretches(rows).map(|rows| table.centred(rows, &mean, &factors)) {
                sum.gemm(1.0 / table.rows as f64, &samples, &samples.transpose(), 1.0);
            }
            sum
        });
        let spreads = covariance.diagonal().map(f64::sqrt);
        let inverses = spreads.map(|spread| if spread > 0.0 { spread.recip() } else { 0.0 });
        let (values, vectors) =
            eigen(&covariance.component_mul(&(&inverses * inverses.transpose())));
        let span = values.as_slice().partition_point(|&value| value > COLLINEAR * values[0]);
        let vectors = vectors.columns(0, span).into_owned();
        let forward = scale_columns(vectors.clone(), |c| values[c].sqrt().recip()).transpose();
        let deviation =
            |(spread, &factor): (&f64, &f64)| if factor > 0.0 { spread / factor } else { 0.0 };
        Ok(Self {
            forward: scale_columns(forward, |j| inverses[j]),
            backward: scale_columns(vectors, |c| values[c].sqrt()),
            deviations: spreads.iter().zip(&factors).map(deviation).collect(),
            mean,
            factors,
        })
    }
}
