//! Keeps two runs from writing the same files.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use super::staged::hidden_beside;
use crate::machine::system;

/// The ranks of a job that was killed may outlive their launcher by a second.
const GRACE: Duration = Duration::from_millis(1500);
const RETRY: Duration = Duration::from_millis(50);

/// The sole right to write a file. The system takes it back however its process ends.
#[derive(Debug)]
pub(crate) struct Lock {
    _file: File,
    path: PathBuf,
    /// Some cluster file systems have no locks. Work goes on there without this guard.
    pub is_enforced: bool,
}

impl Lock {
    /// Locks `target` by a hidden file beside it; `None` if another run has done so.
    pub(crate) fn take(target: &Path) -> io::Result<Option<Self>> {
        let (path, started) = (hidden_beside(target, "tpca-lock"), Instant::now());
        while started.elapsed() < GRACE {
            let opened = File::options().write(true).create(true).truncate(false).open(&path);
            // What another user's run left may be read-only.
            let file = opened.or_else(|error| match error.kind() {
                ErrorKind::PermissionDenied => File::open(&path).or(Err(error)),
                _ => Err(error),
            })?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => thread::sleep(RETRY),
                // Its holder deleted it after it was opened here.
                Ok(()) if !system::is_at(&file, &path)? => {}
                locked => return Ok(Some(Self { _file: file, path, is_enforced: locked.is_ok() })),
            }
        }
        Ok(None)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
