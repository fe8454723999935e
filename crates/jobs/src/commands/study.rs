//! `study`: Monte Carlo over a grid.

use std::path::PathBuf;

use serde::Serialize;
use studies::{Design, Engine, Grid, Summary};

use crate::{
    checkpoint::trial_log::TrialLog,
    error::Result,
    folder::{Folder, Work},
    frame::{command::Command, context::Context, dry_run::Plan, settings::Check},
    trials::{
        options::TrialOptions,
        over_grid::{self, OverGrid},
        session::{Finished, Spent, Ways},
        tables,
    },
};

/// Runs trials over a grid: recovery, mixture weights and coverage.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Study {
    /// The trials of each cell. A finished study can be resumed with more, and with more cells.
    pub trials: u64,
    /// The factors of every strength.
    pub sweep: Vec<f64>,
    /// <a,v> for each spike; by default a is the paper's, on three coordinates.
    pub functional_overlap: Option<Vec<f64>>,
    /// Whether to keep every trial, for trials.csv.
    pub keep_trials: bool,
    /// Whether to keep every step of every trial, for trace.csv.
    pub trace: bool,
    /// What a trial is.
    #[serde(flatten)]
    pub trial: TrialOptions,
}

/// The result of a [`Study`].
#[derive(Debug, Serialize)]
pub struct StudyResult {
    /// How its trials were run, unless its cells differ in that.
    pub engine: Option<Engine>,
    /// A row for each cell and spike.
    pub cells: Vec<Summary>,
    /// The work of this run.
    #[serde(skip)]
    pub spent: Spent,
    #[serde(skip)]
    log: TrialLog,
}

impl Default for Study {
    fn default() -> Self {
        let (sweep, trial) = (vec![1.0], TrialOptions::default());
        Self {
            trials: 1000,
            sweep,
            functional_overlap: None,
            keep_trials: false,
            trace: false,
            trial,
        }
    }
}

impl Check for Study {
    fn check(&self) -> Result<()> {
        over_grid::check(self)
    }
}

impl OverGrid for Study {
    fn trial(&self) -> &TrialOptions {
        &self.trial
    }

    fn resolve(&self, ways: Ways, context: &Context) -> Result<studies::Study> {
        let (design, mut grid) = self.trial.resolve(&[studies::paper::N], ways, context)?;
        let Self { trials, sweep, functional_overlap, keep_trials, trace, .. } = self.clone();
        grid.sweep = sweep;
        let design = Design { functional_overlap, keep_trials, trace, ..design };
        Ok(studies::Study { design, grid, trials })
    }

    fn parts(study: &studies::Study) -> (&Design, &Grid, u64) {
        (&study.design, &study.grid, study.trials)
    }

    fn batches(study: &studies::Study) -> Result<studies::Plan<'_>, studies::Error> {
        study.plan()
    }
}

impl Command for Study {
    const NAME: &'static str = "study";
    const WORK: Work = Work::Study;
    type Data<'a> = ();
    type Setup = studies::Study;
    type Output = StudyResult;

    fn reads(&self, (): &()) -> Vec<PathBuf> {
        self.trial.reads()
    }

    fn tables(&self) -> Vec<String> {
        let tables = [("summary", true), ("trials", self.keep_trials), ("trace", self.trace)];
        tables.iter().filter(|table| table.1).map(|table| format!("{}.csv", table.0)).collect()
    }

    fn plan(
        &self,
        (): (),
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(Self::Setup, Plan)> {
        over_grid::plan(self, context, ranks)
    }

    fn run(&self, (): (), context: &mut Context) -> Result<(Self::Setup, StudyResult)> {
        let (study, engine, Finished { found: cells, log, spent }) =
            over_grid::run(self, context, studies::Study::run)?;
        Ok((study, StudyResult { engine, cells, spent, log }))
    }

    fn write(study: &Self::Setup, result: &StudyResult, folder: &mut Folder) -> Result<()> {
        folder.csv("summary.csv", &result.cells)?;
        tables::write_kept(study, &result.log, folder)
    }
}
