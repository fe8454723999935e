//! What can be wrong with a file, and the way out.

use std::{
    io,
    path::{Path, PathBuf},
};

use tensor_core::{Fault, RemoteError};

/// A failure to read or write.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be used.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Cause,
    },
    /// An array in memory cannot be used.
    #[error(transparent)]
    Array(Cause),
    /// Another rank failed.
    #[error(transparent)]
    Remote(#[from] RemoteError),
}

/// What is wrong with a file or an array.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Cause {
    #[error("cannot read it: {0}")]
    Read(#[from] io::Error),
    #[error("cannot create it: {0}")]
    Create(io::Error),
    #[error("cannot write it: {0}")]
    Write(io::Error),
    #[error("it is a folder, a pipe or a device: give the path of a regular file")]
    NotRegular,
    #[error("it holds no numbers")]
    Empty,
    #[error("it is not a .npy, .npz or .tns file; convert it in Python with {python}")]
    Format { python: String },
    #[error("its NumPy header is missing or damaged: save the array again with np.save")]
    Header,
    #[error("its entries are complex; keep their real parts with np.save(path, X.real)")]
    Complex,
    #[error("its entries have type {0}, not a real number; save X.astype(float) instead")]
    Dtype(String),
    #[error(
        "it is cut short: its header claims shape {}, which takes {needed} bytes, but it holds \
         {found}; copy or save it again",
        tuple(shape)
    )]
    CutShort { shape: Vec<u64>, needed: u128, found: u64 },
    #[error(
        "its header announces {announced} cells, but it lists {found}: if it is cut short, copy it \
         again; if you edited it, correct the header"
    )]
    Count { announced: f64, found: u64 },
    #[error("the tensor is not cubical: its shape is {}, and all modes need one length", tuple(.0))]
    NotCubical(Vec<u64>),
    #[error("the archive is damaged or cut short ({0}): save it again with np.savez")]
    Archive(String),
    #[error("it holds the arrays {}: choose the tensor by its name with `array`", .0.join(", "))]
    SeveralArrays(Vec<String>),
    #[error("it has no array named {name}; its arrays are {}", names.join(", "))]
    NoSuchArray { name: String, names: Vec<String> },
    #[error("only a .npz file has named arrays: leave out `array`")]
    NotArchive,
    #[error(
        "its shape is {}, but it should hold vectors{}, each a row or each a column",
        tuple(shape), n.map(|n| format!(" of length {n}")).unwrap_or_default()
    )]
    VectorLength { shape: Vec<u64>, n: Option<usize> },
    #[error(
        "its first {0} just counts the entries, as a table's labels do: delete it or, if it is \
         meant as a vector, move it to the end"
    )]
    Labels(&'static str),
    #[error("line {line}: {problem}")]
    Line { line: u64, problem: LineProblem },
    #[error(
        "the tensor does not look cubical: its modes reach the indices {}. If all have length \
         {n}, add a line that gives every index as {n} and the value as 0",
        tuple(reach)
    )]
    Reach { reach: Vec<u64>, n: usize },
    #[error(
        "its last column looks like one more index of sorted edges. If it is, add a column of ones \
         as the values. If it holds the values, begin the file with a line that gives the order k, \
         and one that gives the size n, k times"
    )]
    NoValues,
    #[error(transparent)]
    Tensor(#[from] tensor_core::Error),
}

/// What is wrong with a line of text.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum LineProblem {
    #[error(
        "{0:?} is not a number. Write numbers as in -1.5e3, with one kind of separator, and begin \
         a comment with #"
    )]
    NotNumber(String),
    #[error("{0} is not finite: replace it with a finite number")]
    NotFinite(String),
    #[error("it has {found} numbers, but the lines before it have {expected}")]
    Width { found: usize, expected: usize },
    #[error("it has {0} numbers, but a cell is 2 to 8 indices and then a value")]
    Order(usize),
    #[error("an index is 0, but .tns files count from 1: add 1 to every index")]
    ZeroIndex,
    #[error("{index} is not an index: those are whole numbers from 1 to {most}")]
    Index { index: f64, most: u64 },
    #[error(
        "its cell is also on line {0}: keep one line for each cell, with the sum if they are \
         counts. If the last column is an index, add a column of ones as the values"
    )]
    Repeated(u64),
    #[error(
        "like every line, it gives its indices in one order only. If this is a hypergraph or a \
         symmetric tensor, pass `Symmetrize::Always` to copy each value to every ordering. If the \
         other orderings are truly zero, list one of them with the value 0"
    )]
    ListedOnce,
    #[error(
        "its indices are also on line {0} in another order, while most are listed in one order \
         only. If this is a hypergraph or a symmetric tensor, keep one line for each edge and pass \
         `Symmetrize::Always`. If the other orderings are truly zero, list one of them with the \
         value 0"
    )]
    Reordered(u64),
    #[error(
        "its comma may be a decimal comma: write one vector with decimal points, or separate two \
         with spaces"
    )]
    DecimalComma,
}

impl Cause {
    /// This cause in the file at `path`.
    pub(crate) fn at(self, path: &Path) -> Error {
        Error::File { path: path.into(), cause: self }
    }
}

impl LineProblem {
    pub(crate) fn on(self, line: u64) -> Cause {
        Cause::Line { line, problem: self }
    }
}

impl Fault for Error {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Remote(remote) => remote.bad_input,
            Self::File { cause, .. } | Self::Array(cause) => match cause {
                Cause::Write(_) => false,
                Cause::Tensor(error) => error.is_bad_input(),
                _ => true,
            },
        }
    }
}

/// A failure of a temporary file in `folder`.
pub(crate) fn scratch(folder: &Path) -> impl Fn(io::Error) -> Cause {
    move |source| tensor_core::Error::Scratch { folder: folder.into(), source }.into()
}

/// As Python writes it.
pub(crate) fn tuple(numbers: &[u64]) -> String {
    let numbers: Vec<String> = numbers.iter().map(u64::to_string).collect();
    format!("({}{})", numbers.join(", "), if numbers.len() == 1 { "," } else { "" })
}
