//! Arrays that hold every cell, and the ways to fold them as they are read.

mod array;
mod dtype;
mod fortran;
mod reader;
mod slabs;
mod spool;
mod strided;
mod symmetrize;
pub(crate) mod tasks;

use std::ops::Range;

use tensor_core::{Element, Shape};

pub(crate) use self::{
    array::{Array, Bytes, any_cube, cube},
    dtype::Dtype,
    spool::Spool,
    strided::Strided,
};
use self::{
    fortran::{squares, tiles},
    reader::Reader,
};
use crate::error::Cause;

/// What is held at a row's index while the other modes are folded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Held {
    /// The mode that changes slowest in storage.
    Slowest,
    /// The mode that changes fastest: the first of an array in Fortran order.
    Fastest,
    /// Each mode in turn. The mean of these k folds is the fold of the symmetrised array.
    Each,
}

/// Fills `rows` with `scale` times their folds, and returns the largest magnitude read.
pub(crate) fn fill<T: Element>(
    (array, shape): (&Array, Shape),
    held: Held,
    rows: Range<usize>,
    scale: f64,
    out: &mut [T],
) -> Result<f64, Cause> {
    let folds = if held == Held::Each { shape.order() } else { 1 };
    let reader = Reader::new(array, shape, scale / folds as f64);
    if array.dtype.is::<T>() {
        fold::<T, T>(&reader, held, rows, out)?;
    } else {
        fold::<T, f64>(&reader, held, rows, out)?;
    }
    Ok(reader.largest())
}

/// Reads the cells as `C`s.
fn fold<T: Element, C: Element>(
    reader: &Reader,
    held: Held,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    match (held, reader.shape.order()) {
        (Held::Slowest, _) => slabs::first_mode::<T, C>(reader, rows, out),
        (Held::Fastest, 2 | 3) => tiles::last_mode::<T, C>(reader, rows, out),
        (Held::Fastest, _) => squares::last_mode::<T, C>(reader, rows, out),
        (Held::Each, _) => symmetrize::all_modes::<T, C>(reader, rows, out),
    }
}
