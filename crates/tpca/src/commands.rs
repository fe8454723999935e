//! The commands. Each has a file with its flags, and with how its outcome is shown.

pub(crate) mod console;
pub(crate) mod eig;
pub(crate) mod fit;
pub(crate) mod generate;
pub(crate) mod groups;
pub(crate) mod moments;
pub(crate) mod reproduce;
pub(crate) mod simulate;
pub(crate) mod study;
pub(crate) mod threshold;

use jobs::{Command, DryRun, Folder, General, Outcome, Result, Settings};

use crate::report::dry_run;

/// How a command is set by its flags, and how its outcome is shown.
pub trait Show: Command {
    /// Its own flags.
    type Args: clap::Args;

    /// What they give it to work on.
    fn data(args: &Self::Args) -> Self::Data<'_>;

    /// Follows them.
    fn set(&mut self, args: &Self::Args, general: &mut General);

    /// The lines with which its report, or that of its dry run, begins.
    fn heading(&self, setup: &Self::Setup) -> String;

    /// The rest of its report.
    fn report(outcome: &Outcome<Self>) -> String;

    /// What its report marks as a caution.
    fn cautions(_: &Outcome<Self>) -> Vec<String> {
        Vec::new()
    }

    /// The files that [`draw`](Self::draw) adds to `--out`.
    fn pictures() -> Vec<String> {
        Vec::new()
    }

    /// Writes its pictures.
    fn draw(_: &Outcome<Self>, _: &mut Folder) -> Result<()> {
        Ok(())
    }

    /// The settings of these flags, as `amend` leaves them.
    fn settings(
        args: &Self::Args,
        shared: &General,
        amend: impl FnOnce(&mut Self, &mut General),
    ) -> Result<Settings<Self>> {
        Settings::new(|command: &mut Self, general| {
            general.clone_from(shared);
            command.set(args, general);
            amend(command, general);
        })
    }

    /// All that the command prints.
    fn whole_report(outcome: &Outcome<Self>) -> String {
        outcome.settings.command().heading(&outcome.setup) + &Self::report(outcome)
    }

    /// All that its dry run prints.
    fn whole_plan(planned: &Outcome<Self, DryRun>) -> String {
        planned.settings.command().heading(&planned.setup) + &dry_run::report(planned)
    }
}
