//! `study`: Monte Carlo over a grid.

use std::{io, path::PathBuf};

use serde::Serialize;
use studies::{Cell, Design, Engine, Fitted, Summary, Trial, Variant};

use crate::{
    checkpoint::trial_log::TrialLog,
    error::Result,
    folder::{Folder, Work},
    frame::{command::Command, context::Context, dry_run::Plan, settings::Check},
    trials::{
        options::TrialOptions,
        session::{Session, Spent, Ways, identity},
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
        self.trial.check(|context| Ok(self.resolve(Ways::default(), context)?.plan().map(drop)?))
    }
}

impl Study {
    fn resolve(&self, ways: Ways, context: &Context) -> Result<studies::Study> {
        let (design, mut grid) = self.trial.resolve(&[studies::paper::N], ways, context)?;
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
        let study = self.resolve(Ways::saved(Self::NAME, context), context)?;
        self.trial.record(&study.design, &study.grid, context)?;
        let plan = Plan::of_trials(&study.plan()?, context, ranks)?;
        Ok((study, plan))
    }

    fn run(&self, (): (), context: &mut Context) -> Result<(Self::Setup, StudyResult)> {
        let study = self.resolve(Ways::saved(Self::NAME, context), context)?;
        let (default, plan) = (Self::default().resolve(Ways::default(), context)?, study.plan()?);
        self.trial.record(&study.design, &study.grid, context)?;
        let (engine, ways) = (plan.engine(), Ways::of(&study.design));
        let settings =
            [identity(&study.design, &study.grid)?, identity(&default.design, &default.grid)?];
        let session = Session { kind: Self::NAME, settings, ways, plan, trials: self.trials };
        let (cells, log, spent) = session.run(context, |runner| study.run(runner))?;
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
                for &(Cell { n, sweep, overlap, variant, max_iter }, id) in &cells {
                    let columns = ((n, design.k, sweep, overlap, max_iter), variant);
                    result.log.visit(id, |trial| Ok(rows(&mut table, design, columns, &trial)?))?;
                }
                table.flush()
            })
        };
        if design.keep_trials {
            let header = format!(
                "trial,spike,eigenvalue,final_overlap,iterations,stop,predicted_spike{},functional,\
                 functional_true,z_beta,z_functional,z_beta_paper,z_functional_paper,{VARIANT},\
                 rank_found,false_spikes,rejected",
                per_spike("start_overlap")
            );
            write("trials.csv", header, trial_row)?;
        }
        if design.trace {
            let header = format!("run,step,eigenvalue,residual{},{VARIANT}", per_spike("overlap"));
            write("trace.csv", header, trace_rows)?;
        }
        Ok(())
    }
}

type Table<'a> = csv::Writer<&'a mut dyn io::Write>;
/// The values of the columns with which every table starts, and of [`VARIANT`].
type CellColumns = ((u64, usize, f64, Option<f64>, usize), Variant);
type WriteRows = fn(&mut Table, &Design, CellColumns, &Trial) -> csv::Result<()>;

const VARIANT: &str = "init,method,noise,starts";

fn trial_row(
    table: &mut Table,
    design: &Design,
    (cell, variant): CellColumns,
    trial: &Trial,
) -> csv::Result<()> {
    let Trial { number, spike, iterations, stop, calibrated, paper, fit, .. } = trial;
    // A fit has no start, and no limit to speak for it unless it recovered a spike.
    let of_limit = |value: f64| (fit.is_none() || trial.recovered()).then_some(value);
    let starts: Vec<_> = (0..trial.overlaps.len()).map(|j| trial.start_overlaps.get(j)).collect();
    let (predicted, fit) = (fit.is_none().then_some(trial.predicted_spike), fit.as_ref());
    let rejects = |fit: &Fitted| fit.spikes[*spike].is_some_and(|found| found.rejected);
    table.serialize((
        cell,
        (number, spike, of_limit(trial.eigenvalue), trial.overlaps[*spike], iterations, stop),
        (predicted, starts, of_limit(trial.functional), of_limit(trial.functional_true)),
        [calibrated.beta, calibrated.functional, paper.beta, paper.functional],
        variant,
        (
            fit.map(|fit| fit.rank),
            fit.map(Fitted::false_spikes),
            design.contrast.and(fit).map(rejects),
        ),
    ))
}

fn trace_rows(
    table: &mut Table,
    _: &Design,
    (cell, variant): CellColumns,
    trial: &Trial,
) -> csv::Result<()> {
    trial.trace.iter().enumerate().try_for_each(|(index, step)| {
        let step = (index, step.eigenvalue, step.residual, &step.overlaps);
        table.serialize((cell, trial.number, step, variant))
    })
}
