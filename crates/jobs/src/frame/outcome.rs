//! A finished job: its JSON object, and its files.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::Value;

use super::{command::Command, context::Resources, dry_run::Plan, settings::Settings};
use crate::{
    error::Result,
    folder::{Folder, RESULT},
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
    pub(crate) folder: Option<Folder>,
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
}

impl<C: Command> Outcome<C> {
    /// Writes `result.json` and the tables to `folder`, as if that had been `out`. Of several ranks,
    /// call it on the first.
    pub fn save(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        self.commit(|_, _| Ok(()))?;
        let mut folder = Folder::open(folder.as_ref(), self.inputs.clone())?;
        folder.check(&self.settings.command.tables())?;
        folder.claim(C::WORK, false, self.settings.general.overwrite)?;
        self.folder = Some(folder);
        self.commit(|_, _| Ok(()))
    }

    /// Puts the result in the folder of `out`, with any files that `add` writes, and unlocks that.
    /// It does nothing with no `out`, on a rank above 0, or a second time.
    pub fn commit(&mut self, add: impl FnOnce(&Self, &mut Folder) -> Result<()>) -> Result<()> {
        let Some(mut folder) = self.folder.take() else { return Ok(()) };
        C::write(&self.setup, &self.result, &mut folder)?;
        add(self, &mut folder)?;
        self.heading.files = folder.written();
        let written = folder.write(RESULT, |file| {
            serde_json::to_writer(&mut *file, self)?;
            writeln!(file)
        });
        written.and_then(|()| folder.commit()).inspect_err(|_| self.heading.files.clear())
    }
}

impl<C: Command, R> Deref for Outcome<C, R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.result
    }
}
