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
    #[error("its format is not read; if it holds an array X, convert that in Python with {python}")]
    Format { python: String },
    #[error(
        "it is neither a NumPy file nor text in UTF-8, or in UTF-16 with a byte-order mark: save \
         the array with np.save"
    )]
    Binary,
    #[error("it is packed in a way that is not read ({0}): unpack it first")]
    Packing(String),
    #[error(
        "its text does not say what it holds. If each line is a cell's indices, counted from 1, and \
         then its value, give it the suffix .tns. If each is an edge or a document, use tpca groups; \
         if each is a sample, use tpca moments"
    )]
    List,
    #[error(
        "its text does not say what it holds. If it is all the cells of a matrix or a tensor, load \
         them in Python with {python}, give them their shape, and save them with np.save. For a table \
         of samples, use tpca moments; for edges, use tpca groups"
    )]
    Table { python: String },
    #[error(
        "its Matrix Market banner says {0:?}, but only these are read: matrix; coordinate or array; \
         real, integer or pattern; general, symmetric or skew-symmetric"
    )]
    Banner(String),
    #[error(
        "its Matrix Market banner must be followed by the numbers of rows and columns and, in the \
         coordinate form, of entries"
    )]
    Sizes,
    #[error("it holds the factors of a decomposition, not cells: export full(X) instead")]
    Factors,
    #[error(
        "pyttb exports a matrix by rows and Tensor Toolbox by columns, and the file does not say \
         which: export tensor(X) instead or, if the two may be averaged, pass `Symmetrize::Always`"
    )]
    RowsOrColumns,
    #[error(
        "it holds a sparse matrix of SciPy's: convert it in Python with \
         scipy.io.mmwrite(\"X.mtx\", scipy.sparse.load_npz(path))"
    )]
    ScipySparse,
    #[error("vectors must be a single array with all its entries: save them with np.save")]
    NotVectors,
    #[error("its NumPy header is missing or damaged: copy or save it again")]
    Header,
    #[error("it has no header, as when the run that writes it has not ended or was killed")]
    Unfinished,
    #[error(
        "its entries are complex, and only real tensors are read. If the imaginary parts are all \
         zero, save X.real; otherwise that is another tensor, with other eigenvalues"
    )]
    Complex,
    #[error(
        "its entries have type {0}, not a real number; if they are numbers, save them as floats"
    )]
    Dtype(String),
    #[error("the entry at index {index:?} is {value}, which is not finite")]
    NotFinite { index: Vec<usize>, value: f64 },
    #[error(
        "{0}. A tensor with missing cells cannot be fitted, and a made-up value, even 0, makes the \
         intervals and p-values wrong: compute the cell again, or drop one of its indices from \
         every mode"
    )]
    Missing(Box<Cause>),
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
    #[error("the tensor is not cubical: its shape is {}. {}", tuple(.0), what_suits(.0))]
    NotCubical(Vec<u64>),
    #[error("the archive is damaged or cut short ({0}): copy or save it again")]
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
    #[error("the array needs a stride for each mode, and none may lead beyond its cells")]
    Strides,
    #[error(
        "its first {0} just counts the entries, as a table's labels do: delete it or, if it is \
         meant as a vector, move it to the end"
    )]
    Labels(&'static str),
    #[error("line {line}: {problem}")]
    Line { line: u64, problem: LineProblem },
    #[error(
        "the tensor is not cubical, to judge by its indices, which reach {}. {}. If all modes do \
         number the same {n} things, add the line \"{} 0\"",
        tuple(reach), what_suits(reach), spaced(&vec![*n as u64; reach.len()])
    )]
    Reach { reach: Vec<u64>, n: usize },
    #[error(
        "its last column may be one more index, as in a list of edges. If it is, use tpca groups, or \
         add a column of ones as the values. If it holds the values, {}",
        state_sides(&vec![*n; *order])
    )]
    NoValues { order: usize, n: u64 },
    #[error(transparent)]
    Listed(#[from] crate::ListProblem),
    #[error(transparent)]
    Edges(#[from] crate::EdgeProblem),
    #[error(transparent)]
    Samples(#[from] crate::TableProblem),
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
    #[error("{0} is not finite")]
    NotFinite(String),
    #[error("it has {found} numbers, but the lines before it have {expected}")]
    Width { found: usize, expected: usize },
    #[error(
        "it has {found} numbers, but the lines before it have {expected}. If these are edges of \
         several sizes, use tpca groups, or keep those of one size, each with a value"
    )]
    MixedOrders { found: usize, expected: usize },
    #[error("it has {found} numbers, but the header calls for {expected}")]
    Fields { found: usize, expected: usize },
    #[error(
        "it has {0} numbers, but a cell is 2 to 8 indices and then a value. If the lines are the \
         edges of a graph, add a column of ones as the values, or use tpca groups"
    )]
    Order(usize),
    #[error(
        "it may be a size line, and not a cell. If it gives the sizes, delete it and {}. If it is a \
         cell, move it to the end",
        state_sides(.0)
    )]
    SizeLine(Vec<u64>),
    #[error(
        "it is one number short of a cell. If it gives the sizes, delete it and {}",
        state_sides(.0)
    )]
    Sizes(Vec<u64>),
    #[error("an index is 0, but they count from 1: if yours count from 0, add 1 to every index")]
    ZeroIndex,
    #[error("it is on the diagonal, which is 0 in a skew-symmetric matrix")]
    SkewDiagonal,
    #[error(
        "its cell or the mirror image is also on line {0}: list one triangle only, or call the \
         matrix general in the banner"
    )]
    Mirrored(u64),
    #[error("{index} is not an index: those are whole numbers from 1 to {most}")]
    Index { index: f64, most: u64 },
    #[error(
        "its cell is also on line {0}. If the last column is an index, add a column of ones as the \
         values. If not, keep one line for each cell, with the sum if they are counts"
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
    /// This cause in a tensor, where a cell that has no value needs a warning against the easy fix.
    pub(crate) fn in_tensor(self) -> Self {
        let is_missing = match &self {
            Self::NotFinite { .. } | Self::Line { problem: LineProblem::NotFinite(_), .. } => true,
            Self::Line { problem: LineProblem::NotNumber(field), .. } => {
                ["na", "n/a", "#n/a", "none", "null"].contains(&&*field.to_lowercase())
            }
            _ => false,
        };
        if is_missing { Self::Missing(self.into()) } else { self }
    }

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

/// What to do with data whose modes have these different lengths.
fn what_suits(sides: &[u64]) -> String {
    let long: Vec<_> = sides.iter().filter(|&&side| side != 1).collect();
    let method = match long[..] {
        [first, _, ..] if long.iter().all(|&side| side == first) => {
            return "Drop its modes of length 1, as np.squeeze does".into();
        }
        [_, _, _, ..] => "a CP or Tucker decomposition, as in pyttb or TensorLy",
        _ => "a singular value decomposition, or tpca moments for a table of samples",
    };
    format!(
        "A spike has the same vector in every mode, so padding will not help: modes that number \
         different things call for {method}"
    )
}

/// As much of a field as a message quotes.
pub(crate) fn excerpt(field: &str) -> String {
    field.chars().take(40).collect()
}

/// How to give a .tns file its header.
fn state_sides(sides: &[u64]) -> String {
    format!("begin the file with the two lines \"{}\" and \"{}\"", sides.len(), spaced(sides))
}

fn spaced(numbers: &[u64]) -> String {
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(" ")
}

/// As Python writes it.
pub(crate) fn tuple(numbers: &[u64]) -> String {
    let comma = if numbers.len() == 1 { "," } else { "" };
    format!("({}{comma})", spaced(numbers).replace(' ', ", "))
}
