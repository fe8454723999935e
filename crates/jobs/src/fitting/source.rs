//! The user's tensor, in a file or in memory.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use serde_json::json;
use spiked_model::Planted;
use tensor_core::{Precision, RowSource, Shape};
use tensor_io::{CellList, Input, Options, Symmetrize, Symmetry};

use super::stored::sparse_list;
use crate::{error::Result, frame::context::Context};

const OPENING: &str = "Seconds of opening";

/// A tensor to work on. A path or an [`Array`] converts into one.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Source<'a> {
    /// A file, and the name of the array to take if it is a .npz that holds several.
    File(PathBuf, Option<String>),
    /// An array in memory. Every rank needs all of it.
    Array(Array<'a>),
    /// A list of cells in memory, likewise.
    List(CellList<'a>),
}

/// The cells of a tensor, borrowed or owned, in any memory order.
#[derive(Debug, Clone)]
pub struct Array<'a> {
    cells: Cells<'a>,
    sides: Vec<usize>,
    strides: Option<Vec<isize>>,
}

/// A slice or a vector of either type, or bytes and the name of their type.
#[derive(Debug, Clone)]
pub enum Cells<'a> {
    F64(Cow<'a, [f64]>),
    F32(Cow<'a, [f32]>),
    Bytes(&'a [u8], &'a str),
}

/// The types that an [`Array`] can hold.
pub trait Float: Clone + 'static {
    fn wrap(cells: Cow<'_, [Self]>) -> Cells<'_>;
}

impl Float for f64 {
    fn wrap(cells: Cow<'_, [Self]>) -> Cells<'_> {
        Cells::F64(cells)
    }
}

impl Float for f32 {
    fn wrap(cells: Cow<'_, [Self]>) -> Cells<'_> {
        Cells::F32(cells)
    }
}

impl<'a> Array<'a> {
    /// The tensor with these `sides`, in C order: the last index changes fastest.
    pub fn new<T: Float>(cells: impl Into<Cow<'a, [T]>>, sides: &[usize]) -> Self {
        Self { cells: T::wrap(cells.into()), sides: sides.to_vec(), strides: None }
    }

    /// The same for the `bytes` of any real `dtype` of NumPy's, such as `<f2` or `>i8`.
    pub fn from_bytes(bytes: &'a [u8], dtype: &'a str, sides: &[usize]) -> Self {
        Self { cells: Cells::Bytes(bytes, dtype), sides: sides.to_vec(), strides: None }
    }

    /// The same cells in another order: a step along each mode moves by so many of them, or of the
    /// bytes if those were given. They begin with the entry that lies lowest in memory, also if
    /// some strides are negative.
    pub fn with_strides(self, strides: &[isize]) -> Self {
        Self { strides: Some(strides.to_vec()), ..self }
    }

    fn open(&self, options: &Options) -> Result<Input<'_>, tensor_io::Error> {
        let (sides, strides) = (&self.sides, self.strides.as_deref());
        match &self.cells {
            Cells::F64(cells) => Input::from_strided(cells, sides, strides, options),
            Cells::F32(cells) => Input::from_strided(cells, sides, strides, options),
            Cells::Bytes(bytes, dtype) => Input::from_bytes(bytes, dtype, sides, strides, options),
        }
    }
}

impl<'a> From<Array<'a>> for Source<'a> {
    fn from(array: Array<'a>) -> Self {
        Self::Array(array)
    }
}

impl<P: AsRef<Path>> From<P> for Source<'_> {
    fn from(path: P) -> Self {
        Self::File(path.as_ref().to_owned(), None)
    }
}

/// A tensor, apart from its entries.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Subject {
    /// Its side and order.
    pub shape: Shape,
    /// How it is stored.
    pub precision: Precision,
    /// The number of its first index.
    pub index_base: usize,
    /// Its file, if it has one.
    pub file: Option<PathBuf>,
    /// The symmetry that a sample of the user's cells showed.
    pub symmetry: Option<Symmetry>,
    /// Whether the other cells then broke that symmetry.
    pub refuted: bool,
    /// Whether it is averaged over the orderings of its modes.
    pub symmetrized: bool,
    /// Its model, before any symmetrising, if it is drawn.
    pub planted: Option<Planted>,
}

impl Source<'_> {
    pub(crate) fn file(&self) -> Option<PathBuf> {
        if let Self::File(path, _) = self { Some(path.clone()) } else { None }
    }

    /// Collective: opens the tensor.
    pub(crate) fn open(
        &self,
        symmetrize: Symmetrize,
        context: &mut Context,
    ) -> Result<(Input<'_>, Subject)> {
        let (scratch, stop) = (context.scratch.clone(), context.stop.clone());
        let options = Options { array: None, symmetrize, scratch, stop };
        let input = match self {
            Self::File(path, array) => {
                context.settings["file"] = json!(path.to_string_lossy());
                context.settings["array"] = json!(array);
                let options = Options { array: array.clone(), ..options };
                context.watch(OPENING, || Input::open_on(context.ranks, path, &options))?
            }
            Self::Array(array) => context.watch(OPENING, || context.agree(array.open(&options)))?,
            Self::List(list) => {
                context.watch(OPENING, || context.agree(Input::from_list(list, &options)))?
            }
        };
        // The sparse storage has only one precision.
        let asked = context.general.precision.filter(|_| sparse_list(&input).is_none());
        let subject = Subject {
            shape: input.shape(),
            precision: asked.unwrap_or(input.precision()),
            index_base: input.index_base(),
            file: self.file(),
            symmetry: Some(input.symmetry()),
            refuted: false,
            symmetrized: input.symmetrized(),
            planted: None,
        };
        Ok((input, subject))
    }
}
