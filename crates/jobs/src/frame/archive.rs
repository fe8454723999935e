//! A result that has outlived its job.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::command::Command;
use crate::{
    error::{Error, Result},
    folder::LockedFolder,
};

/// An [`Outcome`](crate::Outcome) as plain bytes, which another process may have made.
#[derive(Debug, Clone, Copy)]
pub struct Archive<'a> {
    /// Its JSON object.
    pub json: &'a [u8],
    /// Its [files](crate::Outcome::files).
    pub files: &'a [(&'a str, &'a [u8])],
    /// Its [inputs](crate::Outcome::inputs), which are never replaced.
    pub inputs: &'a [PathBuf],
}

impl Archive<'_> {
    /// Writes it to `folder`, as if that had been `out` of the command `C`.
    pub fn save<C: Command>(&self, folder: &Path, overwrite: bool) -> Result<()> {
        let mut object: serde_json::Map<String, Value> =
            serde_json::from_slice(self.json).map_err(Error::bad_input)?;
        let names: Vec<_> = self.files.iter().map(|file| file.0).collect();
        let mut folder = LockedFolder::open(folder, self.inputs.to_vec())?;
        folder.check(&names)?;
        folder.claim(C::WORK, false, overwrite)?;
        for (name, bytes) in self.files {
            folder.stage(|files| files.write(name, |file| file.write_all(bytes)))?;
        }
        object.insert("files".to_owned(), json!(names));
        folder.conclude(&object)
    }
}
