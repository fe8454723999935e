//! `reproduce`: the paper's experiments, and three that it could not make.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};
use studies::{
    Engine, Trial,
    paper::{Experiments, Reproduction},
};
use tensor_core::Precision;

use crate::{
    error::{Error, Result},
    folder::{Folder, Work},
    frame::{
        command::Command,
        context::Context,
        dry_run::Plan,
        settings::{Check, General, require},
    },
    trials::session::{Finished, Session, Spent, Ways},
};

/// Redoes the experiments behind the paper's Figures 1 to 6 and Table 1.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Reproduce {
    /// How the paper's trials are run. Those at larger n are always tensor-free.
    pub engine: Engine,
    /// The most trials in a cell; by default the paper's counts.
    pub trials: Option<u64>,
}

/// The result of [`Reproduce`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ReproduceResult {
    /// How the paper's trials were run.
    pub engine: Engine,
    /// Table 1, the thresholds, and the summaries behind the figures.
    #[serde(flatten)]
    pub found: Reproduction,
    /// On rank 0, the trials of each of [`Experiments::keeping`].
    #[serde(skip)]
    pub kept: [Vec<Trial>; 4],
    /// The work of this run.
    #[serde(skip)]
    pub spent: Spent,
}

/// A trial, as the paper normalises it.
#[derive(Serialize)]
struct Sample {
    trial: u64,
    spike: usize,
    /// Whether it recovered its spike and converged. Only such trials are drawn.
    shown: bool,
    eigenvalue: f64,
    functional: f64,
    functional_true: f64,
    z_beta_paper: Option<f64>,
    z_functional_paper: Option<f64>,
}

impl Default for Reproduce {
    fn default() -> Self {
        Self { engine: Engine::TensorFree, trials: None }
    }
}

impl Check for Reproduce {
    fn check(&self) -> Result<()> {
        require(self.trials != Some(0), "trials", "give at least 1")
    }
}

impl Reproduce {
    fn most_trials(&self) -> u64 {
        self.trials.unwrap_or(u64::MAX).min(Experiments::MOST_TRIALS)
    }

    /// What tells its trials from others.
    fn identity(&self, General { seed, precision, .. }: &General) -> Value {
        let precision = precision.unwrap_or(Precision::F64);
        json!({"seed": seed, "engine": self.engine, "precision": precision})
    }

    fn resolve(&self, context: &Context) -> Experiments {
        Experiments::new(context.general.seed, self.engine, context.precision(), self.most_trials())
    }
}

impl Command for Reproduce {
    const NAME: &'static str = "reproduce";
    const WORK: Work = Work::Study;
    type Data<'a> = ();
    type Setup = Experiments;
    type Output = ReproduceResult;

    fn reads(&self, (): &()) -> Vec<PathBuf> {
        Vec::new()
    }

    fn tables(&self) -> Vec<String> {
        let figures = (1..=9).map(|number| format!("figure{number}.csv"));
        figures.chain(["threshold.csv".into(), "table1.csv".into()]).collect()
    }

    fn plan(
        &self,
        (): (),
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(Experiments, Plan)> {
        let experiments = self.resolve(context);
        let plan = Plan::of_trials(&experiments.plan()?, context, ranks)?;
        Ok((experiments, plan))
    }

    fn run(&self, (): (), context: &mut Context) -> Result<(Experiments, ReproduceResult)> {
        let experiments = self.resolve(context);
        let settings =
            [self.identity(context.general), Self::default().identity(&General::default())];
        let (plan, trials) = (experiments.plan()?, self.most_trials());
        let session =
            Session { kind: "reproduction", settings, ways: Ways::default(), plan, trials };
        let Finished { found, log, spent } =
            session.run(context, |runner| experiments.run(runner))?;

        let mut kept = <[Vec<Trial>; 4]>::default();
        for (trials, study) in kept.iter_mut().zip(experiments.keeping()) {
            let read = log.visit(study.cells()?[0].1, |trial| {
                trials.push(trial);
                Ok(())
            });
            let unread =
                |e| Error::failure(format_args!("cannot read the trials that were kept: {e}"));
            context.agree(read.map_err(unread))?;
        }
        Ok((experiments, ReproduceResult { engine: self.engine, found, kept, spent }))
    }

    fn write(_: &Experiments, result: &ReproduceResult, folder: &mut Folder) -> Result<()> {
        let ReproduceResult { found, kept: [random, weak, strong, mixture], .. } = result;
        for (number, trials) in [(1, random), (2, weak), (3, strong), (5, mixture), (6, mixture)] {
            let samples = trials.iter().map(|trial| Sample {
                trial: trial.number,
                spike: trial.spike,
                shown: trial.is_judged(),
                eigenvalue: trial.eigenvalue,
                functional: trial.functional,
                functional_true: trial.functional_true,
                z_beta_paper: trial.paper.beta,
                z_functional_paper: trial.paper.functional,
            });
            folder.csv(&format!("figure{number}.csv"), samples)?;
        }
        folder.csv("figure4.csv", found.random_starts.iter().chain(&found.informed_starts))?;
        folder.csv("figure7.csv", &found.recovery)?;
        folder.csv("figure8.csv", &found.coverage)?;
        folder.csv("figure9.csv", found.comparisons.iter().flat_map(|part| &part.thresholds))?;
        folder.csv("threshold.csv", &found.thresholds.thresholds)?;
        folder.csv("table1.csv", &found.table)
    }
}
