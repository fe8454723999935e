//! A folder of results: who may write to it, and what they may replace.
//!
//! A run replaces only the files that an earlier result lists as its own, and never one that it
//! reads. Its new files get their names together, once all are written.

mod files;
mod lock;
mod staged;

use std::{
    fs::{self, File},
    io::{self, BufReader, ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::files::Folder;
pub(crate) use self::{
    lock::Lock,
    staged::{Staged, same_place},
};
use crate::error::{Error, Result};

/// Written last: a folder that has it holds a whole result.
pub(crate) const RESULT: &str = "result.json";
/// The checkpoint of a fit, which goes once its result is there.
pub(crate) const FIT_CHECKPOINT: &str = "runs.checkpoint";
/// The checkpoint of a study, which stays beside its results so that it can be extended.
pub(crate) const STUDY_CHECKPOINT: &str = "checkpoint";
/// The trials that it keeps.
pub(crate) const TRIAL_LOG: &str = "checkpoint.trials";
/// The first bytes of a checkpoint.
pub(crate) const CHECKPOINT_MAGIC: &[u8] = b"tpca checkpoint\n";
/// Lists the files of two results while one replaces the other, in case the run is killed then.
const JOURNAL: &str = ".tpca-replacing";
/// One block of a file system: enough to find a disk that is full.
const PROBE_BYTES: usize = 4096;

/// The work that wants a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// It writes a tensor.
    Tensor,
    /// It keeps no checkpoint.
    Samples,
    /// It keeps a checkpoint only until it is done.
    Fit,
    /// It keeps its checkpoint, so that it can be extended.
    Study,
}

/// The fields of a result that say whose files it has. The rest is skipped, and takes no memory.
#[derive(Deserialize)]
struct Listing {
    #[serde(rename = "schema")]
    _schema: u32,
    command: String,
    files: Vec<String>,
}

/// A folder that this run alone writes to.
#[derive(Debug)]
pub(crate) struct LockedFolder {
    path: PathBuf,
    /// The files that the run reads.
    inputs: Vec<PathBuf>,
    /// The command of the result that is there.
    author: Option<String>,
    /// The files of earlier results.
    replaceable: Vec<String>,
    staged: Vec<(String, Staged)>,
    lock: Lock,
}

impl LockedFolder {
    /// Makes the folder, locks it and tries a file in it, so that no work is done in vain.
    pub(crate) fn open(path: &Path, inputs: Vec<PathBuf>) -> Result<Self> {
        let (failed, result) = (|error| unwritable(path, &error), path.join(RESULT));
        let lock = fs::create_dir_all(path).and_then(|()| Lock::take(&result)).map_err(failed)?;
        let lock = lock.ok_or_else(|| {
            let cause = "is in use by another run: wait for it to end, or choose another folder";
            Error::bad_input(format_args!("`out` {} {cause}", path.display()))
        })?;
        Staged::write(&result, |file| file.write_all(&[0; PROBE_BYTES])).map_err(failed)?;

        let mut replaceable: Vec<String> = read_json(&path.join(JOURNAL)).unwrap_or_default();
        let author = read_json(&result).map(|Listing { command, files, .. }| {
            replaceable.extend(files.into_iter().chain([RESULT.to_owned()]));
            command
        });
        replaceable.retain(|name| Path::new(name).file_name() == Some(name.as_ref()));
        Ok(Self { path: path.to_owned(), inputs, author, replaceable, staged: Vec::new(), lock })
    }

    /// Whether a second run would be kept out.
    pub(crate) fn is_locked(&self) -> bool {
        self.lock.is_enforced
    }

    /// Fails if a result with these files would cost the user one that is not ours to replace.
    pub(crate) fn check(&self, names: &[impl AsRef<str>]) -> Result<()> {
        let new = || names.iter().map(AsRef::as_ref).chain([RESULT]);
        let is_input =
            |name: &&str| self.inputs.iter().any(|input| same_place(input, &self.path.join(name)));
        if let Some(name) = new().chain(self.replaceable.iter().map(String::as_str)).find(is_input)
        {
            let cause = "which this command reads, and its result would replace";
            return self.refuse(&format!("{name}, {cause}: copy it, or choose another folder"));
        }
        let is_foreign = |name: &&str| {
            let is_listed = self.replaceable.iter().any(|listed| listed == name);
            self.path.join(name).symlink_metadata().is_ok_and(|file| file.is_dir() || !is_listed)
        };
        let foreign: Vec<_> = new().filter(is_foreign).collect();
        if foreign.is_empty() { Ok(()) } else { self.refuse_foreign(&foreign) }
    }

    /// Fails if the folder holds other work that the user has not given up. A study asks only if it
    /// has no checkpoint to go on from.
    pub(crate) fn claim(&mut self, work: Work, resume: bool, overwrite: bool) -> Result<()> {
        let holds = |name| self.path.join(name).exists();
        let author = self.author.as_deref();
        let is_study = matches!(author, Some("study" | "threshold" | "reproduce"));
        let has_study = is_checkpoint(&self.path.join(STUDY_CHECKPOINT));
        let foreign: Vec<&str> = ([STUDY_CHECKPOINT, TRIAL_LOG].into_iter())
            .filter(|&name| holds(name) && !has_study && !is_study)
            .collect();
        self.refuse(match work {
            Work::Study if !foreign.is_empty() => return self.refuse_foreign(&foreign),
            Work::Study if overwrite => return self.commit(),
            Work::Study if holds(STUDY_CHECKPOINT) => {
                "other or unfinished work: add `resume` to go on with it, or `overwrite` to start \
                 afresh there"
            }
            Work::Study if holds(FIT_CHECKPOINT) => {
                "an unfinished fit: choose another folder, or add `overwrite` to start afresh there"
            }
            Work::Study if author.is_some() => {
                "results, and no checkpoint to go on from: add `overwrite` to start afresh there"
            }
            _ if has_study || is_study => "a study: choose another folder",
            Work::Fit if !resume && holds(FIT_CHECKPOINT) => {
                "an unfinished run: go on with `resume`, or delete its runs.checkpoint to start afresh"
            }
            Work::Samples if holds(FIT_CHECKPOINT) => "an unfinished fit: choose another folder",
            Work::Tensor if holds(FIT_CHECKPOINT) || author.is_some_and(|by| by != "generate") => {
                "a fit: choose another folder"
            }
            _ => return Ok(()),
        })
    }

    /// Takes the files that `write` makes. They appear together with the result.
    pub(crate) fn stage(&mut self, write: impl FnOnce(&mut Folder) -> Result<()>) -> Result<()> {
        write(&mut Folder(&mut |name, contents| {
            let path = self.path.join(name);
            let file = Staged::write(&path, contents).map_err(|error| unwritable(&path, &error))?;
            self.staged.push((name.to_owned(), file));
            Ok(())
        }))
    }

    /// Adds the JSON `object` of the result to the staged files, and [commits](Self::commit) them.
    pub(crate) fn conclude(&mut self, object: &impl Serialize) -> Result<()> {
        self.stage(|folder| {
            folder.write(RESULT, |file| {
                serde_json::to_writer(&mut *file, object)?;
                writeln!(file)
            })
        })?;
        self.commit()
    }

    /// The files that have been written, in order.
    pub(crate) fn written(&self) -> Vec<String> {
        self.staged.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Replaces the result in the folder, all its files and any unfinished fit with those that have been written.
    pub(crate) fn commit(&mut self) -> Result<()> {
        // Files may have come while the work was done.
        let names = self.written();
        self.check(&names)?;
        let failed = |error| unwritable(&self.path, &error);
        let both = [&self.replaceable[..], &names].concat();
        let list = |file: &mut dyn Write| Ok(serde_json::to_writer(file, &both)?);
        Staged::write(&self.path.join(JOURNAL), list).and_then(Staged::commit).map_err(failed)?;
        // An old result.json must not vouch for a mix of old and new files.
        self.delete(RESULT)?;
        let mut outdated = self.replaceable.iter().filter(|name| !names.contains(name));
        outdated.try_for_each(|name| self.delete(name))?;
        self.staged.drain(..).try_for_each(|(_, file)| file.commit()).map_err(failed)?;
        self.replaceable = names;
        self.delete(JOURNAL).and(self.delete(FIT_CHECKPOINT))
    }

    fn delete(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        let deleted = if path.is_file() { fs::remove_file(&path) } else { Ok(()) };
        deleted.map_err(|e| Error::failure(format_args!("cannot delete {}: {e}", path.display())))
    }

    fn refuse(&self, obstacle: &str) -> Result<()> {
        Err(Error::bad_input(format_args!("`out` {} holds {obstacle}", self.path.display())))
    }

    fn refuse_foreign(&self, names: &[&str]) -> Result<()> {
        let which = if names.len() == 1 { "which is" } else { "each of which is" };
        let way_out = "move what is yours, or choose another folder";
        self.refuse(&format!("{}, {which} not one of ours: {way_out}", names.join(", ")))
    }
}

/// Opening anything but a regular file, such as a pipe, might never end.
fn open_regular(path: &Path) -> Option<BufReader<File>> {
    path.is_file().then(|| File::open(path).ok().map(BufReader::new))?
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_reader(open_regular(path)?).ok()
}

/// Other programs too call a file `checkpoint`.
fn is_checkpoint(path: &Path) -> bool {
    let mut first = [0; CHECKPOINT_MAGIC.len()];
    open_regular(path).is_some_and(|mut file| file.read_exact(&mut first).is_ok())
        && first == CHECKPOINT_MAGIC
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    let cause = format!("cannot write to {}: {error}", path.display());
    match error.kind() {
        ErrorKind::PermissionDenied
        | ErrorKind::ReadOnlyFilesystem
        | ErrorKind::NotFound
        | ErrorKind::NotADirectory
        | ErrorKind::AlreadyExists => {
            Error::bad_input(format_args!("{cause}; give `out` a folder that you can write to"))
        }
        _ => Error::failure(format_args!("{cause}; make room, or give `out` another folder")),
    }
}
