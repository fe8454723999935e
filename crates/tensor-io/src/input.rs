//! A tensor from a file or from memory, as a source of folded rows.

mod memory;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use bytemuck::{bytes_of, pod_read_unaligned};
use tensor_core::{
    Alone, Communicator, Element, Entries, Precision, RowSource, Shape, Structure, agree,
};

use crate::{
    coordinates::{Listing, Sparse},
    dense::{self, Array, Bytes, Held, cube},
    error::{Cause, Error},
    format::{self, Opened},
    symmetry::{self, Finding, Symmetrize, Symmetry},
    text::{Body, Text},
};

/// How to open a file, or an array in memory.
#[derive(Debug, Clone)]
pub struct Options {
    /// The array to take from a .npz file that holds several.
    pub array: Option<String>,
    /// When to symmetrise.
    pub symmetrize: Symmetrize,
    /// The folder for the unpacked copy of a large compressed or text file.
    pub scratch: PathBuf,
    /// Once another thread raises this, opening a file and reading an array soon fail.
    pub stop: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            array: None,
            symmetrize: Symmetrize::Auto,
            scratch: std::env::temp_dir(),
            stop: Arc::default(),
        }
    }
}

/// A user's tensor, ready to be folded.
///
/// In Fortran order, from a list of cells, or when symmetrised, each [`fill`](RowSource::fill) passes
/// over the whole input, so ask for many rows at once.
#[derive(Debug)]
pub struct Input<'a> {
    cells: Cells<'a>,
    path: Option<PathBuf>,
    index_base: usize,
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
    /// Opens a file of NumPy, FROSTT, Tensor Toolbox or Matrix Market, which may be gzipped.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::open_on(&Alone, path, options)
    }

    /// Collective: opens a file on all ranks, which share the work of verifying its checksum.
    pub fn open_on(
        ranks: &dyn Communicator,
        path: impl AsRef<Path>,
        options: &Options,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let at = |cause: Cause| cause.in_tensor().at(path);
        let opened = format::open(path, options);
        let opened = opened.and_then(|opened| match &opened {
            Opened::Array(_, Some(checksum)) => {
                Ok((checksum.of_share(ranks, &options.stop)?, opened))
            }
            _ => Ok(([0; 2], opened)),
        });
        let (share, opened) = agree(ranks, opened.map_err(at))?;
        let shares = ranks.gather(bytes_of(&share));
        let shares = shares.iter().map(|share| pod_read_unaligned(share));
        let input = match opened {
            Opened::Array(array, checksum) => checksum
                .map_or(Ok(()), |checksum| checksum.verify(shares))
                .and_then(|()| Self::new(Cells::Dense(array), options)),
            Opened::Text(text) => Self::from_text(text, path, options),
        };
        Ok(Self { path: Some(path.into()), ..agree(ranks, input.map_err(at))? })
    }

    fn from_text(text: Text, path: &Path, options: &Options) -> Result<Self, Cause> {
        let (preamble, Options { symmetrize, scratch, .. }) = (text.preamble()?, options);
        let body = preamble.as_ref().map(|preamble| preamble.body);
        let cells = match preamble {
            Some(preamble) if preamble.is_dense() => {
                cube(&preamble.sides)?;
                Cells::Dense(text.into_array(preamble, scratch)?)
            }
            None if format::suffix(path) != "tns" => return Err(format::unlabelled(path, &text)),
            _ => Cells::Sparse(Sparse::new(Listing::read(text, preamble, scratch)?, *symmetrize)?),
        };
        let input = Self::new(cells, options)?;
        if body == Some(Body::RowsOrColumns) && !input.structure().symmetric {
            return Err(Cause::RowsOrColumns);
        }
        Ok(Self { index_base: 1, ..input })
    }

    /// Borrows the n^k `f64` or `f32` cells of a tensor in C order: the last index changes fastest.
    pub fn from_slice<T: Element>(
        cells: &'a [T],
        shape: Shape,
        symmetrize: Symmetrize,
    ) -> Result<Self, Error> {
        let options = Options { symmetrize, ..Options::default() };
        Self::from_strided(cells, &vec![shape.n(); shape.order()], None, &options)
    }

    fn new(mut cells: Cells<'a>, options: &Options) -> Result<Self, Cause> {
        if let Cells::Dense(array) = cells {
            let bytes = Bytes::Stoppable(Box::new(array.bytes), options.stop.clone());
            cells = Cells::Dense(Array { bytes, ..array });
        }
        let (shape, finding) = match &cells {
            Cells::Dense(array) => {
                let shape = cube(&array.sides)?;
                (shape, symmetry::of_array(array, shape)?)
            }
            Cells::Sparse(sparse) => (sparse.shape, sparse.finding),
        };
        let (symmetrize, refuted) = (options.symmetrize, AtomicBool::new(false));
        Ok(Self { cells, path: None, index_base: 0, shape, finding, symmetrize, refuted })
    }

    /// The storage that suits the data: `f32` only for `f32` or narrower floats.
    pub fn precision(&self) -> Precision {
        match &self.cells {
            Cells::Dense(array) => array.dtype.precision(),
            Cells::Sparse(_) => Precision::F64,
        }
    }

    /// The number of the first index: 1 in a text file, and otherwise 0.
    pub fn index_base(&self) -> usize {
        self.index_base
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

    /// What the input itself holds in these `cells`, whose indices count from 0. Where a list gives
    /// each set of indices once, the other orderings have `None`.
    ///
    /// # Panics
    /// May panic if a cell does not have k indices below n.
    pub fn entries(&self, cells: &[Vec<usize>]) -> Result<Vec<Option<f64>>, Error> {
        let entries = match &self.cells {
            _ if cells.is_empty() => Ok(Vec::new()),
            Cells::Dense(array) => cells.iter().map(|cell| array.get(cell).map(Some)).collect(),
            Cells::Sparse(sparse) => sparse.entries(cells),
        };
        entries.map_err(|cause| match &self.path {
            Some(path) => cause.in_tensor().at(path),
            None => Error::Array(cause.in_tensor()),
        })
    }

    fn listed(&self) -> Option<&Sparse> {
        if let Cells::Sparse(sparse) = &self.cells { Some(sparse) } else { None }
    }

    /// A `cause`, as the failure of a source.
    fn failure(&self, cause: Cause) -> tensor_core::Error {
        match (cause.in_tensor(), &self.path) {
            (Cause::Tensor(error), _) => error,
            (cause, Some(path)) => tensor_core::Error::Source(cause.at(path).into()),
            (cause, None) => tensor_core::Error::Source(cause.into()),
        }
    }

    fn held(&self, array: &Array) -> Held {
        match array.fortran {
            _ if self.symmetrized() => Held::Each,
            // Any mode of a symmetric tensor will do.
            true if !self.presumes_symmetry() => Held::Fastest,
            _ => Held::Slowest,
        }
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

    fn list(&self) -> Option<&dyn tensor_core::EntrySource> {
        self.listed().map(|_| self as _)
    }

    fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, tensor_core::Error> {
        self.fold_entries(rows, scale, out.into())
    }
}

impl Input<'_> {
    #[inline(never)]
    fn fold_entries(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: Entries,
    ) -> Result<f64, tensor_core::Error> {
        match out {
            Entries::F64(out) => self.fold_rows(rows, scale, out),
            Entries::F32(out) => self.fold_rows(rows, scale, out),
        }
    }

    fn fold_rows<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, tensor_core::Error> {
        let out = &mut out[..rows.len() * self.shape.stride()];
        let largest = match &self.cells {
            _ if rows.is_empty() => Ok(0.0),
            Cells::Dense(array) => {
                dense::fill((array, self.shape), self.held(array), rows, scale, out)
            }
            Cells::Sparse(sparse) => sparse.fill(rows, scale, self.symmetrized(), out),
        };
        largest.map_err(|cause| self.failure(cause))
    }
}

/// An array has no list, and so no terms.
impl tensor_core::EntrySource for Input<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn structure(&self) -> Structure {
        RowSource::structure(self)
    }

    fn terms(&self) -> u64 {
        self.listed().map_or(0, |sparse| sparse.terms(self.symmetrized()))
    }

    fn visit(&self, add: &mut dyn FnMut(usize, &[u32], f64)) -> Result<(), tensor_core::Error> {
        let visited = self.listed().map_or(Ok(()), |sparse| sparse.visit(self.symmetrized(), add));
        visited.map_err(|cause| self.failure(cause))
    }
}
