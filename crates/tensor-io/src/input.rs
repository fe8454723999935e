//! A tensor from a file or from memory, as a source of folded rows.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use tensor_core::{Element, Precision, RowSource, Shape, Structure};

use crate::{
    Cause, Error, Symmetry,
    array::{Array, Bytes, cube},
    dtype::Dtype,
    format::{self, Opened},
    reader::Reader,
    slabs::Slabs,
    sparse::Sparse,
    squares,
    symmetry::{self, Finding},
    tiles, tns,
};

/// When to replace a tensor with its mean over the orderings of its modes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Symmetrize {
    /// Where the rows would otherwise be neither independent nor symmetric, which no interval
    /// allows for: at [`Symmetry::FirstMode`] and [`Symmetry::Rounded`]. Also any matrix, whose
    /// spikes are told apart only by being orthogonal.
    #[default]
    Auto,
    /// Always. At [`Symmetry::ListedOnce`], each value is copied to every ordering instead.
    Always,
    /// Never: the tensor is taken as it is.
    Never,
}

/// How to open a file.
#[derive(Debug, Clone)]
pub struct Options {
    /// The array to take from a .npz file that holds several.
    pub array: Option<String>,
    /// When to symmetrise.
    pub symmetrize: Symmetrize,
    /// The folder for the unpacked copy of a large compressed or text file.
    pub scratch: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self { array: None, symmetrize: Symmetrize::Auto, scratch: std::env::temp_dir() }
    }
}

/// A user's tensor, ready to be folded.
///
/// In Fortran order, from a .tns file, or when symmetrised, each [`fill`](RowSource::fill) passes
/// over the whole input, so ask for many rows at once.
#[derive(Debug)]
pub struct Input<'a> {
    cells: Cells<'a>,
    path: Option<PathBuf>,
    shape: Shape,
    finding: Finding,
    symmetrize: Symmetrize,
    /// Whether cells that the sample missed have been found to break its symmetry.
    refuted: AtomicBool,
}

#[derive(Debug)]
enum Cells<'a> {
    Dense(Array<'a>),
    Sparse(Sparse),
}

impl<'a> Input<'a> {
    /// Opens a .npy, .npz or .tns file. Each rank opens it for itself, and all find the same.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let path = path.as_ref();
        let cells = format::open(path, options).and_then(|opened| match opened {
            Opened::Array(array) => Ok(Cells::Dense(array)),
            Opened::Other(file) if format::extension(path) == "tns" => {
                Sparse::new(tns::read(file, &options.scratch)?, options.symmetrize)
                    .map(Cells::Sparse)
            }
            Opened::Other(_) => Err(format::unknown(path)),
        });
        let input = cells.and_then(|cells| Self::new(cells, Some(path.into()), options.symmetrize));
        input.map_err(|cause| cause.at(path))
    }

    /// Borrows the n^k `f64` or `f32` cells of a tensor in C order: the last index changes fastest.
    pub fn from_slice<T: Element>(
        cells: &'a [T],
        shape: Shape,
        symmetrize: Symmetrize,
    ) -> Result<Self, Error> {
        let (expected, found) = (shape.cells(), cells.len() as u64);
        if found != expected {
            return Err(Error::Array(tensor_core::Error::Length { expected, found }.into()));
        }
        let array = Array {
            bytes: Bytes::Memory(bytemuck::cast_slice(cells).into()),
            start: 0,
            dtype: Dtype::parse(&format!("f{}", size_of::<T>())).map_err(Error::Array)?,
            sides: vec![shape.n() as u64; shape.order()],
            fortran: false,
        };
        Self::new(Cells::Dense(array), None, symmetrize).map_err(Error::Array)
    }

    fn new(cells: Cells<'a>, path: Option<PathBuf>, symmetrize: Symmetrize) -> Result<Self, Cause> {
        let (shape, finding) = match &cells {
            Cells::Dense(array) => {
                let shape = cube(&array.sides)?;
                (shape, symmetry::of_array(array, shape)?)
            }
            Cells::Sparse(sparse) => (sparse.shape, sparse.finding),
        };
        Ok(Self { cells, path, shape, finding, symmetrize, refuted: AtomicBool::new(false) })
    }

    /// The storage that suits the data: `f32` only for `f32` or narrower floats.
    pub fn precision(&self) -> Precision {
        match &self.cells {
            Cells::Dense(array) => array.dtype.precision(),
            Cells::Sparse(_) => Precision::F64,
        }
    }

    /// The number of the first index: 1 in a .tns file, and otherwise 0.
    pub fn index_base(&self) -> usize {
        usize::from(matches!(self.cells, Cells::Sparse(_)))
    }

    /// The symmetry of the input itself. That of an array is judged from a sample of its cells.
    pub fn symmetry(&self) -> Symmetry {
        if self.refuted.load(Relaxed) { Symmetry::Rounded } else { self.finding.symmetry }
    }

    /// Whether the rows are those of the symmetrised input.
    pub fn symmetrized(&self) -> bool {
        match self.symmetrize {
            Symmetrize::Auto if self.shape.order() == 2 => self.symmetry() != Symmetry::Full,
            Symmetrize::Auto => matches!(self.symmetry(), Symmetry::FirstMode | Symmetry::Rounded),
            Symmetrize::Always => true,
            Symmetrize::Never => false,
        }
    }

    fn fill_dense<T: Element>(
        &self,
        array: &Array,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, Cause> {
        // The mean over all orderings folds to the mean of k folds, each with another mode held.
        let order = self.shape.order();
        let folds = if self.symmetrized() { order } else { 1 };
        let reader = Reader::new(array, self.shape, scale / folds as f64);
        // Any mode of a symmetric tensor will do.
        let fortran = array.fortran && !self.presumes_symmetry();
        if array.dtype.is::<T>() {
            fold::<T, T>(&reader, folds, fortran, rows, out)?;
        } else {
            fold::<T, f64>(&reader, folds, fortran, rows, out)?;
        }
        Ok(reader.largest())
    }
}

/// Fills `rows` with the sum of so many `folds`, reading the cells as `C`s. A single one holds the
/// array's first mode.
fn fold<T: Element, C: Element>(
    reader: &Reader,
    folds: usize,
    fortran: bool,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), Cause> {
    let slabs = Slabs::new(reader, rows.clone());
    match (folds, reader.shape.order()) {
        (1, _) if !fortran => slabs.first_mode::<T, C>(out),
        (1, 2 | 3) => tiles::last_mode::<T, C>(reader, rows, out),
        (1, _) => squares::last_mode::<T, C>(reader, rows, out),
        (2, _) => {
            slabs.first_mode::<T, C>(out)?;
            tiles::add_last_mode::<T, C>(reader, rows, out)
        }
        (3, _) => {
            slabs.first_two_modes::<T, C>(out)?;
            tiles::add_last_mode::<T, C>(reader, rows, out)
        }
        _ => slabs.all_modes(out),
    }
}

impl RowSource for Input<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn structure(&self) -> Structure {
        let symmetric =
            self.symmetrized() || matches!(self.symmetry(), Symmetry::Full | Symmetry::Rounded);
        Structure { symmetric, copies: self.finding.copies }
    }

    fn presumes_symmetry(&self) -> bool {
        let is_sampled = matches!(self.cells, Cells::Dense(_));
        is_sampled && self.symmetrize == Symmetrize::Auto && self.symmetry() == Symmetry::Full
    }

    fn enforce_symmetry(&self) {
        self.refuted.store(true, Relaxed);
    }

    fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, tensor_core::Error> {
        let out = &mut out[..rows.len() * self.shape.stride()];
        let largest = match &self.cells {
            _ if rows.is_empty() => Ok(0.0),
            Cells::Dense(array) => self.fill_dense(array, rows, scale, out),
            Cells::Sparse(sparse) => sparse.fill(rows, scale, self.symmetrized(), out),
        };
        largest.map_err(|cause| match (cause, &self.path) {
            (Cause::Tensor(error), _) => error,
            (cause, Some(path)) => tensor_core::Error::Source(cause.at(path).into()),
            (cause, None) => tensor_core::Error::Source(cause.into()),
        })
    }
}
