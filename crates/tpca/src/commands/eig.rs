//! `eig`: the bare iteration from many starts, and the limits that it reaches.

use std::iter::repeat_n;

use jobs::{
    Eig, EigSetup, General, Outcome, Source, Unconverged,
    power_iter::{Continuum, Heading, Limit, Shift, Stop},
};

use super::Show;
use crate::{
    flags::fitting::{FileArgs, IterationArgs},
    report::{
        tensor::{self, resources, runs_in_words, start_in_words, steps},
        text::{Table, number, plural},
    },
};

/// The entries shown of each vector; the rest are in `--json` and `--out`.
const ENTRIES_SHOWN: usize = 5;

const EXAMPLES: &str = "\
Examples:
  tpca eig x.npy --starts 200                            the eigenpairs that 200 starts reach
  tpca eig x.npy --init u.npy --tol 0 --max-iter 5 --json    exactly five steps from u";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    iteration: IterationArgs,
}

impl Show for Eig {
    type Args = Args;

    fn data(args: &Args) -> Source<'_> {
        args.file.source()
    }

    fn set(&mut self, args: &Args, _: &mut General) {
        args.iteration.set(&mut self.iteration);
    }

    fn heading(&self, setup: &EigSetup) -> String {
        tensor::heading(&setup.subject, " in a sample of its cells, but not in all")
    }

    fn report(outcome: &Outcome<Self>) -> String {
        let (EigSetup { init, method, starts, .. }, others) =
            (&outcome.setup, &outcome.unconverged);
        let step = if method.shift == Shift::None { "the paper's" } else { "shifted" };
        let converged = repeat_n(Stop::Converged, starts.count() - others.len());
        format!(
            "Method: {step} power iteration from {}\n\n{}{}{}\n{}\n{}",
            start_in_words(init, None, starts.count()),
            limits_table(&outcome.limits),
            unconverged_table(others),
            steps(outcome, &outcome.trace),
            runs_in_words(converged.chain(others.iter().filter_map(|run| run.stop))),
            resources(outcome.timings, outcome.storage, outcome.resources().ranks)
        )
    }
}

fn heading_in_words(limit: &Limit) -> &'static str {
    match limit.heading {
        Some(Heading::Uphill) => "uphill",
        Some(Heading::Downhill) => "downhill",
        None => "",
    }
}

fn limits_table(limits: &[Limit]) -> String {
    let Some(first) = limits.first() else { return "No run converged.\n".to_owned() };
    let heading = first.heading.map(|_| "heading");
    let mut table =
        Table::new(["eigenvalue", "runs", "residual"].into_iter().chain(heading).chain(["vector"]));
    let mut notes = String::new();
    for found in limits {
        let Limit { eigenvalue, vector, count, residual, .. } = found;
        let eigenvalue = number(*eigenvalue, 6);
        if let Some(Continuum { span, .. }) = found.continuum {
            notes += &format!(
                "The eigenvalue {eigenvalue} is degenerate: its row shows one point of a continuum \
                 of limits, which spans at least {span} dimensions.\n"
            );
        }
        let heading = heading.map(|_| heading_in_words(found).to_owned());
        let numbers = [eigenvalue, count.to_string(), number(*residual, 2)];
        table.row(numbers.into_iter().chain(heading).chain([entries(vector)]));
    }
    format!("Reached {}:\n{table}{notes}", plural(limits.len(), "distinct limit"))
}

fn unconverged_table(runs: &[Unconverged]) -> String {
    if runs.is_empty() {
        return String::new();
    }
    let mut table = Table::new(["start", "X[u^k]", "steps", "residual", "last iterate"]);
    for Unconverged { start, eigenvalue, iterations, residual, vector, .. } in runs {
        table.row([
            start.to_string(),
            number(*eigenvalue, 6),
            iterations.to_string(),
            number(*residual, 2),
            entries(vector),
        ]);
    }
    format!("\nDid not converge:\n{table}")
}

fn entries(vector: &[f64]) -> String {
    let shown: Vec<_> = vector.iter().take(ENTRIES_SHOWN).map(|x| format!("{x:7.4}")).collect();
    shown.join(" ") + if vector.len() > ENTRIES_SHOWN { " …" } else { "" }
}
