//! The folder of `--out`: what it may hold, and which command may replace what.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use atomic_write_file::AtomicWriteFile;
use serde_json::Value;

use crate::error::{Error, Result};

/// Written last: a folder that has it holds a whole result.
pub(crate) const RESULT: &str = "result.json";
/// The checkpoint of a fit, which goes once its result is there.
pub(crate) const FIT_CHECKPOINT: &str = "runs.checkpoint";
/// The checkpoint of a study, which stays beside its results so that it can be extended.
pub(crate) const STUDY_CHECKPOINT: &str = "checkpoint";
/// One block of a file system: enough to find a disk that is full.
const PROBE_BYTES: usize = 4096;

/// The work that wants a folder.
#[derive(Clone, Copy)]
pub(crate) enum Claim {
    /// `generate`.
    Tensor,
    /// `fit`, `simulate` or `eig`.
    Fit { resume: bool },
    /// `study`, `threshold` or `reproduce`, with no checkpoint there to go on from.
    Study { overwrite: bool },
}

/// The work that left a result.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    Tensor,
    Fit,
    Study,
}

/// Fails if the work would cost `folder` anything that the user has not given up. That is never a
/// file among the command's own `arguments`, which it needs again to resume.
pub(crate) fn claim(folder: &Path, claim: Claim, arguments: &[&str]) -> Result<()> {
    let holds = |name| folder.join(name).exists();
    let author = old_result(folder).map(|(author, _)| author);
    let obstacle = match claim {
        Claim::Study { overwrite: true } if names_any(arguments, &result_files(folder)) => {
            "a file that this command reads, and --overwrite would delete it: copy it elsewhere"
        }
        Claim::Study { overwrite: true } => {
            return clear(folder, &[]).and_then(|()| delete(&folder.join(FIT_CHECKPOINT)));
        }
        Claim::Study { .. } if holds(STUDY_CHECKPOINT) => {
            "other or unfinished work: add --resume to go on with it, or --overwrite to start \
             afresh there"
        }
        Claim::Study { .. } if holds(FIT_CHECKPOINT) => {
            "an unfinished fit: choose another folder, or add --overwrite to start afresh there"
        }
        Claim::Study { .. } if holds(RESULT) => {
            "results, and no checkpoint to go on from: add --overwrite to start afresh there"
        }
        _ if holds(STUDY_CHECKPOINT) || author == Some(Author::Study) => {
            "a study: choose another folder"
        }
        Claim::Fit { resume: false } if holds(FIT_CHECKPOINT) => &format!(
            "an unfinished run: go on with --resume, or delete its {FIT_CHECKPOINT} to start afresh"
        ),
        Claim::Tensor if holds(FIT_CHECKPOINT) || author == Some(Author::Fit) => {
            "a fit: choose another folder"
        }
        _ if holds(RESULT) && author.is_none() => {
            "a result.json that is not one of ours: choose another folder, or move that file"
        }
        _ => return Ok(()),
    };
    Err(Error::bad_input(format_args!("--out {} holds {obstacle}", folder.display())))
}

/// Deletes the result in `folder` and the files that it lists, but for those `spared`, so that none
/// passes for a new one.
pub(crate) fn clear(folder: &Path, spared: &[&str]) -> Result<()> {
    let is_spared =
        |path: &PathBuf| spared.iter().any(|name| *name != RESULT && path.ends_with(name));
    result_files(folder).iter().filter(|path| !is_spared(path)).try_for_each(|path| delete(path))
}

/// The result in `folder`, and then the files that it lists.
fn result_files(folder: &Path) -> Vec<PathBuf> {
    let result = old_result(folder).map(|(_, result)| result).unwrap_or_default();
    let listed = result["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let names = [RESULT].into_iter().chain(listed);
    names.filter_map(|name| Some(folder.join(Path::new(name).file_name()?))).collect()
}

/// Whether any of `arguments`, or its value after `=`, is one of `files`.
fn names_any(arguments: &[&str], files: &[PathBuf]) -> bool {
    let files: Vec<_> = files.iter().flat_map(fs::canonicalize).collect();
    let values =
        arguments.iter().flat_map(|text| [*text, text.split_once('=').unzip().1.unwrap_or(text)]);
    values.flat_map(fs::canonicalize).any(|path| files.contains(&path))
}

/// Makes `folder` and tries a file in it.
pub(crate) fn probe(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = AtomicWriteFile::open(folder.join(RESULT))?;
    file.write_all(&[0; PROBE_BYTES])?;
    file.discard()
}

/// The JSON object in `folder`, if one of our commands wrote it.
fn old_result(folder: &Path) -> Option<(Author, Value)> {
    let result: Value = serde_json::from_slice(&fs::read(folder.join(RESULT)).ok()?).ok()?;
    let author = match result["command"].as_str()? {
        "generate" => Author::Tensor,
        "fit" | "simulate" | "eig" => Author::Fit,
        "study" | "threshold" | "reproduce" => Author::Study,
        _ => return None,
    };
    Some((author, result))
}

fn delete(path: &Path) -> Result<()> {
    let deleted = if path.is_file() { fs::remove_file(path) } else { Ok(()) };
    deleted
        .map_err(|error| Error::failure(format_args!("cannot delete {}: {error}", path.display())))
}
