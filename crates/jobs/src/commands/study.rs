//! `study`: Monte Carlo over a grid.

use std::{io, path::PathBuf};

use serde::Serialize;
use studies::{Cell, Design, Engine, Summary, Trial};

use crate::{
    checkpoint::trial_log::TrialLog,
    error::Result,
    folder::{Folder, Work},
    frame::{command::Command, context::Context, dry_run::Plan, settings::Check},
    trials::{
        options::TrialOptions,
        session::{Session, Spent},
    },
};

/// Runs trials over a grid: recovery, mixture weights and coverage.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Study {
    /// The trials of each cell. A finished study can be resumed with more.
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
    /// How its trials were run.
    pub engine: Engine,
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
        self.trial.check(|context| Ok(self.resolve(context)?.plan().map(drop)?))
    }
}

impl Study {
    fn resolve(&self, context: &Context) -> Result<studies::Study> {
        let (design, mut grid) = self.trial.resolve(&[studies::paper::N], context)?;
        let Self { trials, sweep, functional_overlap, keep_trials, trace, .. } = self.clone();
        grid.sweep = sweep;
        let design = Design { functional_overlap, keep_trials, trace, ..design };
        Ok(studies::Study { design, grid, trials })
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
        let study = self.resolve(context)?;
        let plan = Plan::of_trials(&study.plan()?, context, ranks)?;
        Ok((study, plan))
    }

    fn run(&self, (): (), context: &mut Context) -> Result<(Self::Setup, StudyResult)> {
        let (study, default) = (self.resolve(context)?, Self::default().resolve(context)?);
        let (settings, plan) = ([&study, &default], study.plan()?);
        let session = Session { kind: Self::NAME, settings, plan, trials: self.trials };
        let (cells, log, spent) = session.run(context, |runner| study.run(runner))?;
        let engine = study.design.engine;
        Ok((study, StudyResult { engine, cells, spent, log }))
    }

    fn write(study: &Self::Setup, result: &StudyResult, folder: &mut Folder) -> Result<()> {
        folder.csv("summary.csv", &result.cells)?;
        let (design, cells) = (&study.design, study.cells()?);
        let per_spike = |name: &str| -> String {
            (0..design.beta.len()).map(|spike| format!(",{name}_{spike}")).collect()
        };
        let mut write = |name, header: String, rows: WriteRows| {
            folder.write(name, |file| {
                writeln!(file, "n,k,sweep,overlap,max_iter,{header}")?;
                let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
                for &(Cell { n, sweep, overlap, max_iter }, id) in &cells {
                    let columns = (n, design.k, sweep, overlap, max_iter);
                    result.log.visit(id, |trial| Ok(rows(&mut table, columns, &trial)?))?;
                }
                table.flush()
            })
        };
        if design.keep_trials {
            let header = format!(
                "trial,spike,eigenvalue,final_overlap,iterations,stop,predicted_spike{},functional,\
                 functional_true,z_beta,z_functional,z_beta_paper,z_functional_paper",
                per_spike("start_overlap")
            );
            write("trials.csv", header, trial_row)?;
        }
        if design.trace {
            let header = format!("run,step,eigenvalue,residual{}", per_spike("overlap"));
            write("trace.csv", header, trace_rows)?;
        }
        Ok(())
    }
}

type Table<'a> = csv::Writer<&'a mut dyn io::Write>;
/// The values of the columns with which every table starts.
type CellColumns = (u64, usize, f64, Option<f64>, usize);
type WriteRows = fn(&mut Table, CellColumns, &Trial) -> csv::Result<()>;

fn trial_row(table: &mut Table, cell: CellColumns, trial: &Trial) -> csv::Result<()> {
    let Trial { number, spike, eigenvalue, iterations, stop, calibrated, paper, .. } = trial;
    let scores = [calibrated.beta, calibrated.functional, paper.beta, paper.functional];
    table.serialize((
        cell,
        (number, spike, eigenvalue, trial.overlaps[*spike], iterations, stop),
        (trial.predicted_spike, &trial.start_overlaps, trial.functional, trial.functional_true),
        scores,
    ))
}

fn trace_rows(table: &mut Table, cell: CellColumns, trial: &Trial) -> csv::Result<()> {
    trial.trace.iter().enumerate().try_for_each(|(index, step)| {
        table.serialize((cell, trial.number, index, step.eigenvalue, step.residual, &step.overlaps))
    })
}
