//! What can go wrong with a tensor, and how a failure is told to other ranks.

use std::{fmt::Display, io, path::PathBuf};

use bytesize::ByteSize;

use crate::{MAX_ORDER, MIN_ORDER};

/// A failure to hold or contract a tensor.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tensor has too few or too many modes.
    #[error("the tensor has order {0}, but only orders {MIN_ORDER} to {MAX_ORDER} are supported")]
    Order(usize),
    /// The tensor's side is shorter than 2.
    #[error("the tensor has side n = {0}, but n must be at least 2")]
    Side(usize),
    /// The tensor's bytes cannot be counted in 64 bits.
    #[error("a tensor with n = {n} and k = {order} has more than 2^60 entries")]
    TooLarge {
        /// The length of each mode.
        n: usize,
        /// The number of modes.
        order: usize,
    },
    /// An array does not have the n^k entries of its shape.
    #[error("the array has {found} entries, but its shape has {expected}")]
    Length {
        /// The entries of the shape.
        expected: u64,
        /// The entries of the array.
        found: u64,
    },
    /// A setting of the work on a tensor has a value that cannot be followed.
    #[error("`{name}` must {rule}")]
    Setting {
        /// The name of its field.
        name: &'static str,
        /// What it must do or be.
        rule: String,
    },
    /// Not even a streamed tensor fits in the memory allowed.
    #[error(
        "the memory limit of {} is too low: this tensor needs {} per rank, even when streamed",
        ByteSize(*limit).display().si(), ByteSize(*needed).display().si()
    )]
    MemoryLimit {
        /// The bytes allowed.
        limit: u64,
        /// The least that would do.
        needed: u64,
    },
    /// A sparse tensor, which is never streamed, does not fit in the memory allowed.
    #[error(
        "the memory limit of {} is too low: each rank needs {} for its share of the listed cells, and {} \
         to work on vectors of n = {n} entries. More ranks lower the first; fewer `starts`, or indices \
         numbered without gaps, the second",
        ByteSize(*limit).display().si(), ByteSize(*entries).display().si(), ByteSize(*vectors).display().si()
    )]
    SparseMemory {
        /// The bytes allowed.
        limit: u64,
        /// The bytes of a rank's entries.
        entries: u64,
        /// The other bytes that it needs.
        vectors: u64,
        /// The length of each mode.
        n: usize,
    },
    /// The system refused memory.
    #[error("cannot allocate {}: {source}", ByteSize(*bytes).display().si())]
    Allocation {
        /// The bytes asked for.
        bytes: u64,
        /// The system's answer.
        source: io::Error,
    },
    /// The scratch file could not be made, written or read.
    #[error("cannot use a scratch file in {}: {source}; choose another folder with `scratch`", folder.display())]
    Scratch {
        /// Where the file is kept.
        folder: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
    /// A [`RowSource`](crate::RowSource) could not give its rows.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
    /// Whoever observed the work asked it to stop.
    #[error("the work was cancelled")]
    Cancelled,
    /// Another rank failed.
    #[error(transparent)]
    Remote(#[from] RemoteError),
}

/// An error that ranks can [`agree`](crate::agree) on.
///
/// Its message gives the name of any setting that is the way out in backticks, so that a program
/// can put its own name in that place, on whichever rank the message ends up.
pub trait Fault: Display + From<RemoteError> {
    /// Whether the user's input or settings are the cause, rather than the machine.
    fn is_bad_input(&self) -> bool;
}

impl Fault for Error {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Allocation { .. } | Self::Scratch { .. } | Self::Cancelled => false,
            Self::Remote(remote) => remote.bad_input,
            _ => true,
        }
    }
}

/// The failure of another rank.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("on rank {rank}: {message}")]
pub struct RemoteError {
    /// The lowest rank that failed.
    pub rank: usize,
    /// What it said.
    pub message: String,
    /// Its [`Fault::is_bad_input`].
    pub bad_input: bool,
}
