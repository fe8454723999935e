//! The commands. Each has a file with its flags (`Args`) and its work (`run`).

mod completions;
mod eig;
mod fit;
mod generate;
pub(crate) mod reproduce;
mod simulate;
mod study;
mod threshold;

use clap::Subcommand;

use crate::{context::Context, error::Result};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Find the spikes in a tensor, with confidence intervals
    Fit(fit::Args),
    /// Plant spikes in noise, fit them, and compare with the truth
    Simulate(simulate::Args),
    /// Write the tensor that simulate would fit, as a .npy file
    Generate(generate::Args),
    /// Run the bare iteration from many starts, and list the eigenpairs that it reaches
    Eig(eig::Args),
    /// Run trials over a grid: recovery, mixture weights and coverage
    Study(study::Args),
    /// Find for each n the strength at which half the trials recover the spike
    Threshold(threshold::Args),
    /// Redo the paper's Figures 1 to 6 and Table 1 [default --out: reproduction]
    Reproduce(reproduce::Args),
    /// Print the script that makes a shell complete commands and flags
    Completions(completions::Args),
}

impl Command {
    /// The files that it leaves in `--out`, beside its result.
    fn files(&self) -> Vec<String> {
        let numbered: Vec<_> = (1..=8).map(|number| format!("figure{number}")).collect();
        let (mut files, figures): (Vec<String>, Vec<&str>) = match self {
            Self::Fit(_) | Self::Simulate(_) => {
                let tables = ["strengths", "coordinates", "functionals", "contrasts"];
                let tables = tables.map(|table| format!("{table}.csv"));
                (
                    [&tables[..], &["vectors.npy".into()]].concat(),
                    vec!["coordinates", "strengths", "convergence"],
                )
            }
            Self::Eig(_) => (vec!["vectors.npy".into(), "limits.csv".into()], vec![]),
            Self::Study(args) => {
                let trials = args.keep_trials.then(|| "trials.csv".into());
                (
                    trials.into_iter().chain(["summary.csv".into()]).collect(),
                    vec!["recovery", "coverage"],
                )
            }
            Self::Threshold(_) => (vec!["threshold.csv".into()], vec!["threshold"]),
            Self::Reproduce(_) => {
                let tables = numbered.iter().map(|figure| format!("{figure}.csv"));
                let others = ["threshold.csv", "table1.csv", "index.html"].map(String::from);
                (tables.chain(others).collect(), numbered.iter().map(AsRef::as_ref).collect())
            }
            Self::Generate(_) | Self::Completions(_) => (vec![], vec![]),
        };
        let traces = match self {
            Self::Fit(fit::Args { iteration, .. })
            | Self::Simulate(simulate::Args { iteration, .. })
            | Self::Eig(eig::Args { iteration, .. }) => iteration.trace,
            Self::Study(args) => args.trace,
            _ => false,
        };
        files.extend(traces.then(|| "trace.csv".into()));
        files
            .extend(figures.iter().flat_map(|name| [format!("{name}.svg"), format!("{name}.png")]));
        files
    }

    pub(crate) fn run(&self, context: &Context) -> Result<()> {
        if let Self::Fit(_) | Self::Simulate(_) | Self::Eig(_) = self {
            let claim = jobs::Claim::Fit { resume: context.flags.resume };
            context.agree(context.output.claim(claim))?;
        }
        context.agree(context.output.check(&self.files()))?;
        match self {
            Self::Fit(args) => fit::run(args, context),
            Self::Simulate(args) => simulate::run(args, context),
            Self::Generate(args) => generate::run(args, context),
            Self::Eig(args) => eig::run(args, context),
            Self::Study(args) => study::run(args, context),
            Self::Threshold(args) => threshold::run(args, context),
            Self::Reproduce(args) => reproduce::run(args, context),
            Self::Completions(args) => completions::run(args, context),
        }
    }
}
