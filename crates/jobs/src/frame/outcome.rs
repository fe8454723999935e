//! A finished job: its JSON object, and its files.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::Value;

use super::{command::Command, context::Resources, dry_run::Plan, settings::Settings};
use crate::{
    error::{Error, Result},
    folder::{Folder, LockedFolder},
};

/// The fields of the JSON object that describe the run.
#[derive(Debug, Serialize)]
pub(crate) struct Heading {
    pub schema: u32,
    pub version: &'static str,
    pub command: &'static str,
    pub arguments: Vec<String>,
    pub resources: Resources,
    pub settings: Value,
    pub timings: Value,
    pub files: Vec<String>,
}

/// What came of the command `C`. It serialises as the command's JSON object, and derefs to its
/// result. Every rank has all of it, but for any trials that were kept.
#[derive(Debug, Serialize)]
pub struct Outcome<C: Command, R = <C as Command>::Output> {
    #[serde(flatten)]
    pub(crate) heading: Heading,
    /// The result.
    #[serde(flatten)]
    pub result: R,
    /// What the settings and the data came to.
    #[serde(skip)]
    pub setup: C::Setup,
    /// The settings, as they were given.
    #[serde(skip)]
    pub settings: Settings<C>,
    /// The files that the job read.
    #[serde(skip)]
    pub(crate) inputs: Vec<PathBuf>,
    /// The folder of `out`, until the result is in it.
    #[serde(skip)]
    pub(crate) folder: Option<LockedFolder>,
}

/// The result of a dry run.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct DryRun {
    /// What the run would need.
    pub plan: Plan,
}

impl<C: Command, R> Outcome<C, R> {
    /// What the job ran on.
    pub fn resources(&self) -> Resources {
        self.heading.resources
    }

    /// The files that the job read.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }
}

impl<C: Command> Outcome<C> {
    /// Writes `result.json` and the tables to `folder`, as if that had been `out`. Of several ranks,
    /// call it on the first.
    pub fn save(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        self.commit(|_, _| Ok(()))?;
        let mut folder = LockedFolder::open(folder.as_ref(), self.inputs.clone())?;
        folder.check(&self.settings.command.tables())?;
        folder.claim(C::WORK, false, self.settings.general.overwrite)?;
        self.folder = Some(folder);
        self.commit(|_, _| Ok(()))
    }

    /// Puts the result in the folder of `out`, with any files that `add` writes, and unlocks that.
    /// It does nothing with no `out`, on a rank above 0, or a second time.
    pub fn commit(&mut self, add: impl FnOnce(&Self, &mut Folder) -> Result<()>) -> Result<()> {
        let Some(mut folder) = self.folder.take() else { return Ok(()) };
        folder.stage(|files| {
            C::write(&self.setup, &self.result, files)?;
            add(self, files)
        })?;
        self.heading.files = folder.written();
        folder.conclude(self).inspect_err(|_| self.heading.files.clear())
    }

    /// The names and the bytes of the `wanted` ones among its files, and those that `add` writes.
    pub fn files(
        &self,
        add: impl FnOnce(&Self, &mut Folder) -> Result<()>,
        mut wanted: impl FnMut(&str) -> bool,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let mut files = Vec::new();
        let mut folder = Folder(&mut |name, contents| {
            if wanted(name) {
                let mut bytes = Vec::new();
                contents(&mut bytes).map_err(|e| Error::failure(format_args!("{name}: {e}")))?;
                files.push((name.to_owned(), bytes));
            }
            Ok(())
        });
        C::write(&self.setup, &self.result, &mut folder)?;
        add(self, &mut folder).map(|()| files)
    }
}

impl<C: Command, R> Deref for Outcome<C, R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.result
    }
}
