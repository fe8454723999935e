//! `--init` and `--starts`, which fits and studies share.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::Serialize;
use tensor_core::{Vectors, norm};

use crate::{
    error::{Error, Result},
    text::{number, plural},
};

/// Beyond this, the runs would rival a tensor in size.
pub(crate) const MAX_STARTS: u64 = 10_000;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Init {
    Unfolding,
    Random,
    File(PathBuf),
}

impl From<OsString> for Init {
    /// Whether a file exists may differ between ranks, so that is not asked here.
    fn from(text: OsString) -> Self {
        match text.to_str() {
            Some("unfolding") => Self::Unfolding,
            Some("random") => Self::Random,
            _ => Self::File(text.into()),
        }
    }
}

/// The starts in the file at `path`, which must fit any length `n` and any number `asked` for.
pub(crate) fn read_starts(path: &Path, n: Option<usize>, asked: Option<usize>) -> Result<Vectors> {
    let refuse = |why: &str| Err(Error::bad_input(format_args!("--init {}{why}", path.display())));
    if !path.exists() {
        return refuse(": there is no such file; give unfolding, random, or a file of starts");
    }
    let starts = read_nonzero("--init", path, n)?;
    let count = starts.count();
    if asked.is_some_and(|asked| asked != count) {
        refuse(&format!(" holds {}: leave out --starts", plural(count, "start")))
    } else if count as u64 > MAX_STARTS {
        refuse(&format!(" holds {count} starts; the most is {MAX_STARTS}"))
    } else {
        Ok(starts)
    }
}

/// The vectors in the file of `flag`, each of which must have a direction.
pub(crate) fn read_nonzero(flag: &str, path: &Path, n: Option<usize>) -> Result<Vectors> {
    let vectors = tensor_io::read_vectors(path, n)?;
    match vectors.iter().position(|vector| norm(vector) == 0.0 || norm(vector).is_infinite()) {
        Some(zero) => Err(Error::bad_input(format_args!(
            "{flag} {}: vector {} of {} is zero or overflows, and so has no direction",
            path.display(),
            zero + 1,
            vectors.count()
        ))),
        None => Ok(vectors),
    }
}

pub(crate) fn start_in_words(init: &Init, overlap: Option<f64>, starts: usize) -> String {
    let count = plural(starts, "start");
    match (overlap, init) {
        (Some(overlap), _) => {
            format!("{count} at overlap {} with the first spike", number(overlap, 3))
        }
        (None, Init::Unfolding) if starts == 1 => "the start that an unfolding gives".to_owned(),
        (None, Init::Unfolding) => format!("{count}, from an unfolding and at random"),
        (None, Init::Random) => plural(starts, "random start"),
        (None, Init::File(path)) => format!("{count} in {}", path.display()),
    }
}
