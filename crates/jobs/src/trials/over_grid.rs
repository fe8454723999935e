//! How `study` and `threshold` are checked, planned and run.

use serde::Serialize;
use serde_json::{Value, json};
use studies::{Design, Engine, Grid, Runner};

use super::{
    options::TrialOptions,
    session::{Finished, Session, Ways},
};
use crate::{
    checkpoint::GROWING,
    error::Result,
    frame::{command::Command, context::Context, dry_run::Plan},
};

/// A command that runs trials in each cell of a grid.
pub(crate) trait OverGrid: Command<Setup: Serialize> + Default {
    /// What a trial is.
    fn trial(&self) -> &TrialOptions;

    /// Collective: what its options come to, for work that keeps these `ways`.
    fn resolve(&self, ways: Ways, context: &Context) -> Result<Self::Setup>;

    /// The design of a `setup`, its grid, and the trials of each cell.
    fn parts(setup: &Self::Setup) -> (&Design, &Grid, u64);

    /// The trials of a `setup`, or the setting that it cannot follow.
    fn batches(setup: &Self::Setup) -> Result<studies::Plan<'_>, studies::Error>;
}

/// Checks the settings. If they depend on files, most of that waits for the job.
pub(crate) fn check<C: OverGrid>(command: &C) -> Result<()> {
    command.trial().check()?;
    if command.trial().reads().is_empty() {
        C::batches(&command.resolve(Ways::default(), &Context::bare(&Default::default()))?)?;
    }
    Ok(())
}

/// Collective: what the trials would need on so many `ranks`.
pub(crate) fn plan<C: OverGrid>(
    command: &C,
    context: &mut Context,
    ranks: Option<usize>,
) -> Result<(C::Setup, Plan)> {
    let setup = set_up(command, context)?;
    let plan = Plan::of_trials(&C::batches(&setup)?, context, ranks)?;
    Ok((setup, plan))
}

/// Collective: does the `work`, or what is left of it. The engine is the one that all cells share.
pub(crate) fn run<C: OverGrid, T>(
    command: &C,
    context: &mut Context,
    work: fn(&C::Setup, &mut Runner) -> Result<T, studies::Error>,
) -> Result<(C::Setup, Option<Engine>, Finished<T>)> {
    let setup = set_up(command, context)?;
    let default = C::default().resolve(Ways::default(), context)?;
    let settings = [identity::<C>(&setup)?, identity::<C>(&default)?];
    let ((design, _, trials), plan) = (C::parts(&setup), C::batches(&setup)?);
    let (engine, ways) = (plan.engine(), Ways::of(design));
    let session = Session { kind: C::NAME, settings, ways, plan, trials };
    let finished = session.run(context, |runner| work(&setup, runner))?;
    Ok((setup, engine, finished))
}

/// Collective: resolves the options as any saved work had them, and records what they came to.
fn set_up<C: OverGrid>(command: &C, context: &mut Context) -> Result<C::Setup> {
    let setup = command.resolve(Ways::saved(C::NAME, context), context)?;
    let (design, grid, _) = C::parts(&setup);
    command.trial().record(design, grid, context)?;
    Ok(setup)
}

/// What tells the trials of a `setup` from others. The axes of its grid may grow.
fn identity<C: OverGrid>(setup: &C::Setup) -> Result<Value> {
    let ((design, grid, _), mut identity) = (C::parts(setup), json!(setup));
    identity[GROWING] = json!(grid.filled(design)?);
    Ok(identity)
}
