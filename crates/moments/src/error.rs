//! Why samples cannot be fitted.

use tensor_core::{Fault, RemoteError};

/// A failure to fit.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    #[error("no edge joins two different nodes, so there is nothing to group them by")]
    NoPairs,
    #[error("the {0} do not fit together")]
    Malformed(&'static str),
    #[error("edge {edge} has the weight {weight}, but weights must be finite and not negative")]
    Weight { edge: usize, weight: f64 },
    #[error("the edges tell at most {most} groups apart, not {asked}: lower `rank`")]
    TooManyGroups { asked: usize, most: usize },
    #[error("row {row} has {value} in column {column}, both counted from 0: it is not finite")]
    NotFinite { row: usize, column: usize, value: f64 },
    #[error(
        "the table has {rows} rows and {columns} columns, but needs more rows than columns. \
         Each row must be a sample: if each column is one, transpose the table; otherwise keep \
         fewer columns, or their first principal components"
    )]
    FewRows { rows: usize, columns: usize },
    #[error(
        "the table has {columns} columns, and at most {most} are supported: keep fewer, or their \
         first principal components"
    )]
    ManyColumns { columns: usize, most: usize },
    #[error("every column of the table is constant")]
    Constant,
    #[error("the columns span only {most} dimensions, not {asked}: lower `rank`")]
    TooManyComponents { asked: usize, most: usize },
    #[error(transparent)]
    Tensor(#[from] tensor_core::Error),
}

impl Error {
    pub(crate) fn setting(name: &'static str, rule: impl Into<String>) -> Self {
        tensor_core::Error::Setting { name, rule: rule.into() }.into()
    }
}

impl From<RemoteError> for Error {
    fn from(error: RemoteError) -> Self {
        Self::Tensor(error.into())
    }
}

impl Fault for Error {
    fn is_bad_input(&self) -> bool {
        if let Self::Tensor(error) = self { error.is_bad_input() } else { true }
    }
}
