//! The one error of every job.

use std::fmt::Display;

use tensor_core::{Fault, RemoteError};

/// The result of a job, or why it ended early.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job ended early. Its message names settings in backticks, as in `` `max_iter` ``.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Who can mend an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The settings or the data are the cause.
    BadInput,
    /// The machine is the cause.
    Failure,
    /// The job was cancelled, and can be run again or resumed.
    Stopped,
}

impl Error {
    /// An error of this `kind`.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// An error of the kind [`ErrorKind::BadInput`].
    pub fn bad_input(message: impl Display) -> Self {
        Self::new(ErrorKind::BadInput, message)
    }

    /// An error of the kind [`ErrorKind::Failure`].
    pub fn failure(message: impl Display) -> Self {
        Self::new(ErrorKind::Failure, message)
    }

    fn of(fault: impl Fault) -> Self {
        if fault.is_bad_input() { Self::bad_input(fault) } else { Self::failure(fault) }
    }
}

impl Fault for Error {
    fn is_bad_input(&self) -> bool {
        self.kind == ErrorKind::BadInput
    }
}

impl From<RemoteError> for Error {
    fn from(error: RemoteError) -> Self {
        Self::of(tensor_core::Error::Remote(error))
    }
}

impl From<tensor_core::Error> for Error {
    fn from(error: tensor_core::Error) -> Self {
        Self::of(error)
    }
}

impl From<tensor_io::Error> for Error {
    fn from(error: tensor_io::Error) -> Self {
        Self::of(error)
    }
}

impl From<moments::Error> for Error {
    fn from(error: moments::Error) -> Self {
        Self::of(error)
    }
}

impl From<studies::Error> for Error {
    fn from(error: studies::Error) -> Self {
        Self::of(error)
    }
}
