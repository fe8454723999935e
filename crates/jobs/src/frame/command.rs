//! What a command must say of itself, so that all are run, planned and saved alike.

use std::{fmt::Debug, path::PathBuf};

use serde::Serialize;

use super::{context::Context, dry_run::Plan, settings::Check};
use crate::{
    error::Result,
    folder::{Folder, Work},
};

/// The options of a command, and its work. Only this crate implements it.
pub trait Command: Check + Clone + Debug + Serialize + Send + Sync {
    /// Its name on the command line.
    const NAME: &'static str;
    /// What it may replace in a folder.
    const WORK: Work;
    /// What it works on.
    type Data<'a>: Send;
    /// What its options and its data come to, before the work.
    type Setup: Debug + Send;
    /// Its result.
    type Output: Debug + Serialize + Send;

    /// The files that it reads, and must not replace.
    fn reads(&self, data: &Self::Data<'_>) -> Vec<PathBuf>;

    /// The files that [`write`](Self::write) makes.
    fn tables(&self) -> Vec<String>;

    /// Collective: what the work would need on so many `ranks`, or else on those at hand.
    fn plan(
        &self,
        data: Self::Data<'_>,
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(Self::Setup, Plan)>;

    /// Collective: does the work.
    fn run(
        &self,
        data: Self::Data<'_>,
        context: &mut Context,
    ) -> Result<(Self::Setup, Self::Output)>;

    /// Writes the arrays and tables of a result.
    fn write(setup: &Self::Setup, result: &Self::Output, folder: &mut Folder) -> Result<()>;
}
