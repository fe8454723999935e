//! `threshold`: the strength at which some share of the trials recover the spike.

use std::path::PathBuf;

use serde::Serialize;
use studies::{
    Design, Engine, Grid,
    threshold::{ThresholdSearch, Thresholds},
};

use crate::{
    error::Result,
    folder::{Folder, Work},
    frame::{command::Command, context::Context, dry_run::Plan, settings::Check},
    trials::{
        options::TrialOptions,
        over_grid::{self, OverGrid},
        session::{Finished, Spent, Ways},
    },
};

/// Finds for each n the strength at which some share of the trials recover the spike.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Threshold {
    /// The trials for each threshold, after a few hundred that find where it lies.
    pub trials: u64,
    /// The share of the trials that are to recover a spike, or to reject any `contrast`.
    pub target: f64,
    /// What a trial is. With several spikes, `beta` gives their ratios.
    #[serde(flatten)]
    pub trial: TrialOptions,
}

/// The result of a search for a [`Threshold`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ThresholdResult {
    /// How its trials were run, unless its cells differ in that.
    pub engine: Option<Engine>,
    /// The thresholds, and how they grow with n.
    #[serde(flatten)]
    pub found: Thresholds,
    /// The work of this run.
    #[serde(skip)]
    pub spent: Spent,
}

impl Default for Threshold {
    fn default() -> Self {
        Self { trials: 2000, target: 0.5, trial: TrialOptions::default() }
    }
}

impl Check for Threshold {
    fn check(&self) -> Result<()> {
        over_grid::check(self)
    }
}

impl OverGrid for Threshold {
    fn trial(&self) -> &TrialOptions {
        &self.trial
    }

    fn resolve(&self, ways: Ways, context: &Context) -> Result<ThresholdSearch> {
        let decades: Vec<_> = (3..=9).map(|power| 10u64.pow(power)).collect();
        let (design, grid) = self.trial.resolve(&decades, ways, context)?;
        Ok(ThresholdSearch { design, grid, target: self.target, trials: self.trials })
    }

    fn parts(search: &ThresholdSearch) -> (&Design, &Grid, u64) {
        (&search.design, &search.grid, search.trials)
    }

    fn batches(search: &ThresholdSearch) -> Result<studies::Plan<'_>, studies::Error> {
        search.plan()
    }
}

impl Command for Threshold {
    const NAME: &'static str = "threshold";
    const WORK: Work = Work::Study;
    type Data<'a> = ();
    type Setup = ThresholdSearch;
    type Output = ThresholdResult;

    fn reads(&self, (): &()) -> Vec<PathBuf> {
        self.trial.reads()
    }

    fn tables(&self) -> Vec<String> {
        vec!["threshold.csv".into()]
    }

    fn plan(
        &self,
        (): (),
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(Self::Setup, Plan)> {
        over_grid::plan(self, context, ranks)
    }

    fn run(&self, (): (), context: &mut Context) -> Result<(Self::Setup, ThresholdResult)> {
        let (search, engine, Finished { found, spent, .. }) =
            over_grid::run(self, context, ThresholdSearch::run)?;
        Ok((search, ThresholdResult { engine, found, spent }))
    }

    fn write(_: &Self::Setup, result: &ThresholdResult, folder: &mut Folder) -> Result<()> {
        folder.csv("threshold.csv", &result.found.thresholds)
    }
}
