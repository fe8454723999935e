//! The one error of the command line: a message and an exit status.

use std::{
    fmt::{self, Display},
    io::{self, Write},
    path::Path,
};

use tensor_core::{Communicator, Fault, RemoteError};

const FAILURE: u8 = 1;
/// The exit status for bad usage or input.
pub const BAD_INPUT: u8 = 2;
/// `EX_TEMPFAIL` of sysexits.h: try again later.
const STOPPED: u8 = 75;

/// The names of the libraries' settings, which their messages give in backticks, and our flags.
const FLAGS: [(&str, &str); 24] = [
    ("array", "--array"),
    ("beta", "--beta"),
    ("engine", "--engine"),
    ("Engine::Dense", "--engine dense"),
    ("functional_overlap", "--functional-overlap"),
    ("init", "--init"),
    ("k", "--k"),
    ("max_iter", "--max-iter"),
    ("max_rank", "--max-rank"),
    ("memory_limit", "--memory-limit"),
    ("n", "--n"),
    ("noise_sd", "--noise-sd"),
    ("overlap", "--overlap"),
    ("rank", "--rank"),
    ("scratch", "--scratch"),
    ("seed", "--seed"),
    ("signal", "--signal"),
    ("start", "--init"),
    ("starts", "--starts"),
    ("sweep", "--sweep"),
    ("Symmetrize::Always", "--symmetrize"),
    ("tol", "--tol"),
    ("tolerance", "--tol"),
    ("trials", "--trials"),
];

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a command ended early. `?` makes one of any library's [`Fault`].
#[derive(Debug, Clone)]
pub(crate) struct Error {
    status: u8,
    message: String,
}

impl Error {
    /// The user's flags or files are the cause.
    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self { status: BAD_INPUT, message: message.to_string() }
    }

    /// The machine is the cause.
    pub(crate) fn failure(message: impl Display) -> Self {
        Self { status: FAILURE, message: message.to_string() }
    }

    /// The work was interrupted, and a checkpoint holds it.
    pub(crate) fn stopped() -> Self {
        let message = "stopped at a checkpoint: run the same command with --resume to go on";
        Self { status: STOPPED, message: message.to_owned() }
    }

    /// Like [`stopped`](Self::stopped), in a `folder` that the user did not name.
    pub(crate) fn stopped_in(folder: &Path) -> Self {
        let message = format!(
            "stopped at a checkpoint: run the same command with --out {} --resume to go on",
            folder.display()
        );
        Self { status: STOPPED, message }
    }

    pub(crate) fn status(&self) -> u8 {
        self.status
    }

    /// Prints the message, and returns the exit status.
    pub(crate) fn report(&self) -> u8 {
        let label = if self.status == STOPPED { "" } else { "error: " };
        print_to_stderr(&format!("{label}{}\n", self.message));
        self.status
    }
}

impl<E: Fault> From<E> for Error {
    fn from(fault: E) -> Self {
        let spell = |message: String, (name, flag)| message.replace(&format!("`{name}`"), flag);
        let message = FLAGS.into_iter().fold(fault.to_string(), spell);
        if fault.is_bad_input() { Self::bad_input(message) } else { Self::failure(message) }
    }
}

/// Writes in one piece, so that a launcher cannot split it, and never panics on a closed stderr.
pub(crate) fn print_to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Collective: fails on every rank if `result` is a failure on any. A rank that failed keeps its
/// own error.
pub(crate) fn agree<T>(ranks: &dyn Communicator, result: Result<T>) -> Result<T> {
    let verdict = result.as_ref().map(drop).map_err(|error| Shared(error.clone()));
    let verdict = tensor_core::agree(ranks, verdict);
    let value = result?;
    verdict.map(|()| value).map_err(|Shared(error)| error)
}

/// An [`Error`] on its way between ranks. `Error` cannot be a [`Fault`] and convert from all too.
struct Shared(Error);

impl Display for Shared {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.message.fmt(formatter)
    }
}

impl From<RemoteError> for Shared {
    fn from(remote: RemoteError) -> Self {
        Self(tensor_core::Error::Remote(remote).into())
    }
}

impl Fault for Shared {
    fn is_bad_input(&self) -> bool {
        self.0.status == BAD_INPUT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_named_by_its_flag_also_if_another_rank_failed() {
        let source = io::ErrorKind::NotFound.into();
        let own = tensor_core::Error::Scratch { folder: "tmp".into(), source };
        let remote = RemoteError { rank: 2, message: own.to_string(), bad_input: false };
        for fault in [own, remote.into()] {
            assert!(!fault.to_string().contains("--"));
            assert!(Error::from(fault).message.ends_with("choose another folder with --scratch"));
        }
    }
}
