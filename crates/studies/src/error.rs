//! Why a study did not finish.

use std::fmt::Display;

use tensor_core::{Fault, RemoteError};

/// Why a study did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting cannot be run.
    #[error("`{name}`: {reason}")]
    Setting {
        /// The name of its field, such as `max_iter`.
        name: &'static str,
        /// What is wrong, and the way out.
        reason: String,
    },
    /// The observer asked for a stop.
    #[error("stopped on request")]
    Stopped,
    /// A tensor could not be held or contracted.
    #[error(transparent)]
    Tensor(#[from] tensor_core::Error),
    /// Another rank failed.
    #[error(transparent)]
    Remote(#[from] RemoteError),
}

impl Fault for Error {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Setting { .. } => true,
            Self::Stopped => false,
            Self::Tensor(error) => error.is_bad_input(),
            Self::Remote(remote) => remote.bad_input,
        }
    }
}

pub(crate) fn refuse(name: &'static str, reason: impl Display) -> Error {
    Error::Setting { name, reason: reason.to_string() }
}

/// Refuses the setting `name` unless `holds`.
pub(crate) fn require(holds: bool, name: &'static str, reason: impl Display) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(refuse(name, reason)) }
}
