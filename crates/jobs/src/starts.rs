//! Where runs start, and the other vectors that a user may give.

use std::path::PathBuf;

use serde::Serialize;
use tensor_core::{Vectors, norm};

use crate::{
    error::{Error, Result},
    frame::settings::{require, within},
};

/// Beyond this, the runs would rival a tensor in size.
const MAX_STARTS: usize = 10_000;

/// Where runs start.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Init {
    /// At the leading vectors of an unfolding, with random vectors beside them.
    Unfolding,
    /// At the leading vector of the trace, with random vectors beside it.
    Trace,
    /// At random vectors.
    Random,
    /// At each of these.
    #[serde(rename = "file")]
    Given(Rows),
}

/// Whether to shift the step on symmetric data, so that it cannot cycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shift {
    /// Wherever that is valid.
    Auto,
    /// Never: the paper's step.
    None,
}

/// Vectors of one length.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Rows {
    /// In a .npy or text file.
    File(PathBuf),
    /// In memory.
    Memory(Vec<Vec<f64>>),
}

impl Init {
    pub(crate) fn given(&self) -> Option<&Rows> {
        if let Self::Given(rows) = self { Some(rows) } else { None }
    }
}

impl Rows {
    /// The file, if they are in one.
    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub(crate) fn files<const N: usize>(all: [Option<&Self>; N]) -> Vec<PathBuf> {
        all.into_iter().flatten().filter_map(Self::path).cloned().collect()
    }

    /// The vectors of the setting `name`, which must have any length `n`.
    pub(crate) fn read(&self, name: &str, n: Option<usize>) -> Result<Vectors> {
        let rows = match self {
            Self::File(path) => return Ok(tensor_io::read_vectors(path, n)?),
            Self::Memory(rows) => rows,
        };
        let n = n.or(rows.first().map(Vec::len)).unwrap_or(1).max(1);
        let is_sound = |row: &Vec<f64>| row.len() == n && row.iter().all(|x| x.is_finite());
        let reason = format_args!("give one or more vectors, each of {n} finite entries");
        require(!rows.is_empty() && rows.iter().all(is_sound), name, reason)?;
        Ok(Vectors::from_rows(n, rows))
    }

    /// The same, if each has a direction.
    pub(crate) fn read_nonzero(&self, name: &str, n: Option<usize>) -> Result<Vectors> {
        let vectors = self.read(name, n)?;
        let zero = vectors.iter().position(|v| norm(v) == 0.0 || norm(v).is_infinite());
        let Some(zero) = zero else { return Ok(vectors) };
        let which = format!(": vector {} of {}", zero + 1, vectors.count());
        Err(self.refusal(name, &format!("{which} is zero or overflows, and so has no direction")))
    }

    /// The starts of `init`, which must also be any number `asked` for.
    pub(crate) fn read_starts(&self, n: Option<usize>, asked: Option<usize>) -> Result<Vectors> {
        let refuse = |why: &str| Err(self.refusal("init", why));
        if self.path().is_some_and(|path| !path.exists()) {
            return refuse(
                ": there is no such file; give unfolding, random, trace, or a file of starts",
            );
        }
        let starts = self.read_nonzero("init", n)?;
        match starts.count() {
            1 if asked.is_some_and(|asked| asked != 1) => {
                refuse(" holds 1 start: leave out `starts`")
            }
            count if asked.is_some_and(|asked| asked != count) => {
                refuse(&format!(" holds {count} starts: leave out `starts`"))
            }
            count if count > MAX_STARTS => {
                refuse(&format!(" holds {count} starts; the most is {MAX_STARTS}"))
            }
            _ => Ok(starts),
        }
    }

    fn refusal(&self, name: &str, why: &str) -> Error {
        let path = self.path().map_or(String::new(), |path| format!(" {}", path.display()));
        Error::bad_input(format_args!("`{name}`{path}{why}"))
    }
}

/// Checks the two settings of runs that fits and studies share.
pub(crate) fn check_runs(starts: Option<usize>, tol: Option<f64>) -> Result<()> {
    within(starts, 1..=MAX_STARTS, "starts")?;
    require(
        tol.is_none_or(|tol| (0.0..1.0).contains(&tol)),
        "tol",
        "give a number from 0 to below 1",
    )
}
