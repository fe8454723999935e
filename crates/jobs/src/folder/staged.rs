//! A file that gets its name only when it is whole.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

/// A file that waits on the disk under a hidden name, and is deleted unless it is committed.
///
/// That name is fixed, so the next run replaces what a killed one left. Hold a lock while writing.
#[derive(Debug)]
pub(crate) struct Staged {
    hidden: PathBuf,
    path: PathBuf,
}

impl Staged {
    /// Writes the file that is to be `path`, with the permissions of any that it will replace.
    pub(crate) fn write(
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let staged = Self { hidden: hidden_beside(path, "tpca-partial"), path: path.to_owned() };
        let _ = fs::remove_file(&staged.hidden);
        let file = File::create_new(&staged.hidden)?;
        // Not every file system has permissions.
        let _ = path.metadata().and_then(|old| file.set_permissions(old.permissions()));
        let mut writer = BufWriter::new(file);
        contents(&mut writer)?;
        // A network file system may report a full disk only now.
        writer.into_inner()?.sync_all()?;
        Ok(staged)
    }

    /// Puts the file in its place, in one step.
    pub(crate) fn commit(self) -> io::Result<()> {
        fs::rename(&self.hidden, &self.path)?;
        tensor_io::sync_folder_of(&self.path);
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.hidden);
    }
}

/// `.NAME.suffix`, for the `path` of NAME.
pub(super) fn hidden_beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    path.with_file_name(name).with_added_extension(suffix)
}

fn folder_of(path: &Path) -> PathBuf {
    Path::new(".").join(path.parent().unwrap_or(path))
}

/// Whether two paths lead to one file, which need not exist yet.
pub(crate) fn same_place(a: &Path, b: &Path) -> bool {
    let resolved = |path: &Path| {
        let unmade = || Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(unmade)
    };
    resolved(a).is_some_and(|a| Some(a) == resolved(b))
}
