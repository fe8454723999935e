//! What `groups` and `moments` share: their options, how they are followed, and their tables.

use std::{borrow::Cow, time::Instant};

use inference::Level;
use moments::{Run, Stage};
use serde::Serialize;

use crate::{
    error::{Error, ErrorKind, Result},
    fitting::options::Rank,
    frame::{context::Context, dry_run::Plan, settings::within},
};

/// The third moment of more groups than this would not fit in memory.
const MAX_RANK: usize = 200;
const MAX_REPLICATES: usize = 100_000;

/// The options of a fit to samples.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SampleOptions {
    /// How many groups or components to fit.
    pub rank: Rank,
    /// The most that [`Rank::Auto`] looks for.
    pub max_rank: usize,
    /// The confidence level.
    pub level: Level,
    /// The reweighted fits behind the intervals; 0 for no intervals.
    pub replicates: usize,
}

impl Default for SampleOptions {
    fn default() -> Self {
        let moments::Settings { max_rank, level, replicates, .. } = Default::default();
        Self { rank: Rank::Auto, max_rank, level, replicates }
    }
}

impl SampleOptions {
    pub(crate) fn check(&self) -> Result<()> {
        let settings = self.settings(0);
        within(settings.rank, 1..=MAX_RANK, "rank")?;
        within(Some(self.max_rank), 1..=MAX_RANK, "max_rank")?;
        within(Some(self.replicates), 0..=MAX_REPLICATES, "replicates")?;
        Ok(settings.check()?)
    }

    pub(crate) fn settings(&self, seed: u64) -> moments::Settings {
        let Self { rank, max_rank, level, replicates } = *self;
        moments::Settings { rank: rank.limit(), max_rank, level, replicates, seed }
    }

    /// Collective: times a fit without replicates. One replicate takes about `share` of that.
    pub(crate) fn plan<T>(
        &self,
        context: &Context,
        ranks: Option<usize>,
        (bytes_per_rank, share): (u64, f64),
        fit: impl FnOnce(&moments::Settings, &mut Run) -> Result<T, moments::Error>,
    ) -> Result<Plan> {
        let (ranks, started) = (ranks.unwrap_or(context.ranks.size()), Instant::now());
        let settings = moments::Settings { replicates: 0, ..self.settings(context.general.seed) };
        follow(context, 0, |run| fit(&settings, run))?;
        let fits = 1.0 + share * self.replicates.div_ceil(ranks) as f64;
        let assumption =
            format!("for the fit, which was timed, and {} replicates", self.replicates);
        let seconds = fits * started.elapsed().as_secs_f64();
        Ok(Plan { bytes_per_rank, ranks_needed: 1, seconds, assumption, ranks, parts: None })
    }
}

/// Collective: runs a fit under the job's observer. It holds `bytes` besides its replicates.
pub(crate) fn follow<T>(
    context: &Context,
    bytes: u64,
    fit: impl FnOnce(&mut Run) -> Result<T, moments::Error>,
) -> Result<T> {
    let (is_stopping, mut last, mut passes) = (context.is_stopping(), Stage::Floor, 0);
    let mut observe = |stage: Stage| {
        passes = if stage == last { passes + 1 } else { 1 };
        last = stage;
        let (name, done, total) = match stage {
            Stage::Floor => ("Passes over the noise", passes, 0),
            Stage::Whitening => ("Passes to whiten", passes, 0),
            Stage::Iteration => ("Steps", passes, 0),
            Stage::Replicates { done, total } => ("Replicates", done as u64, total as u64),
        };
        context.observer.progress(name, done, total);
        let mut stops = [f64::from(is_stopping())];
        context.ranks.sum(&mut stops);
        if stops[0] > 0.0 { Err(tensor_core::Error::Cancelled) } else { Ok(()) }
    };
    let memory = context.resources.memory_limit.unwrap_or(u64::MAX).saturating_sub(bytes);
    fit(&mut Run { ranks: context.ranks, memory, observe: &mut observe }).map_err(|error| {
        match error {
            moments::Error::Tensor(tensor_core::Error::Cancelled) => stopped(),
            _ => error.into(),
        }
    })
}

/// Collective: reads a file on every rank, while the observer counts the seconds.
pub(crate) fn read<T>(
    context: &Context,
    read: impl FnOnce() -> Result<T, tensor_io::Error>,
) -> Result<T> {
    let watched = context.watch("Seconds of reading", || context.agree(read()));
    watched.map_err(|error| if error.kind() == ErrorKind::Stopped { stopped() } else { error })
}

/// These commands keep no checkpoint.
fn stopped() -> Error {
    Error::new(ErrorKind::Stopped, "stopped on request")
}

/// A name as a CSV cell that a spreadsheet shows, and does not run.
pub(crate) fn text_cell(name: &str) -> Cow<'_, str> {
    let is_formula =
        name.starts_with(['=', '+', '-', '@', '\t', '\r']) && name.parse::<i128>().is_err();
    if is_formula { format!("'{name}").into() } else { name.into() }
}

/// A number as a CSV cell, which is empty for NaN.
pub(crate) fn number_cell(value: f64) -> Option<f64> {
    (!value.is_nan()).then_some(value)
}
