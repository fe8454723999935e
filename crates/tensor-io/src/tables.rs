//! Tables with a sample in each row, from NumPy files or from text.

mod delimited;

use std::path::Path;

use rayon::prelude::*;

use crate::{
    error::{Cause, Error, tuple},
    format::{self, Opened},
    input::Options,
    text::fields::Separator,
};

/// The entries that a thread reads at once.
const STRETCH: usize = 1 << 18;

/// What is wrong with a table.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum TableProblem {
    #[error(
        "its shape is {}, but a table has a row for each sample and a column for each variable. For \
         a tensor, use tpca fit", tuple(.0)
    )]
    Shape(Vec<u64>),
    #[error("it has no column of numbers. For lists of names, use tpca groups")]
    NoNumbers,
    #[error("line {line} has {found} fields, but the other rows have {expected}")]
    Width { line: u64, found: usize, expected: usize },
    #[error(
        "line {line} has {text:?} in column {column}, which is not a finite number. Write numbers as \
         in -1.5e3, and drop or fill in the rows with missing values"
    )]
    Value { line: u64, column: String, text: String },
}

/// A table of numbers, with the names of its columns.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct DataTable {
    /// Row i and column j are at `i * strides[0] + j * strides[1]`.
    pub values: Vec<f64>,
    /// The number of samples.
    pub rows: usize,
    /// The steps between rows and between columns.
    pub strides: [usize; 2],
    /// The name of each column, or else its number from 0.
    pub columns: Vec<String>,
    /// What the file holds that was passed over.
    pub notes: Vec<String>,
}

impl DataTable {
    /// Reads a .npy or .npz file, or delimited text, which may be gzipped.
    pub fn read(
        path: impl AsRef<Path>,
        options: &Options,
        separator: Option<Separator>,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let table = format::read_text(path).and_then(|text| match text {
            Some(_) if options.array.is_some() => Err(Cause::NotArchive),
            Some(text) => Ok(delimited::parse(&text, separator)?),
            None => Self::from_array(path, options),
        });
        table.map_err(|cause| cause.at(path))
    }

    fn from_array(path: &Path, options: &Options) -> Result<Self, Cause> {
        let Opened::Array(array, _) = format::open_alone(path, options)? else {
            return Err(Cause::Header);
        };
        let (rows, columns) = match array.sides[..] {
            [rows] => (rows as usize, 1),
            [rows, columns] if rows > 0 => (rows as usize, columns as usize),
            _ => return Err(TableProblem::Shape(array.sides).into()),
        };
        let mut values = vec![0.0; rows * columns];
        let read = |(part, out)| array.read::<f64>((part * STRETCH) as u64, out).err();
        if let Some(cause) = values.par_chunks_mut(STRETCH).enumerate().find_map_first(read) {
            return Err(cause);
        }
        let strides = if array.fortran { [1, rows] } else { [columns, 1] };
        let columns = (0..columns).map(|column| column.to_string()).collect();
        Ok(Self { values, rows, strides, columns, notes: Vec::new() })
    }
}
