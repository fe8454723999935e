//! `threshold`: the strength at which half the trials recover the spike.

use itertools::Itertools;
use jobs::{
    Folder, Outcome, Result, Threshold,
    studies::threshold::{ThresholdSearch, Thresholds},
};

use super::console::{Console, Show};
use crate::{
    figures::{self, plot::Figure},
    flags::{general::Overwrite, grid, trial::TrialArgs},
    report::{
        text::{self, Table},
        trials::{self, curve_label, scaling},
    },
};

const EXAMPLES: &str = "\
A GRID is a,b,c or from:to:step or from:to:xFACTOR. With several spikes, --beta gives their ratios.

Examples:
  tpca threshold --k 4 --n 1e3:1e9:x10 --max-iter 20,100 --out k4    from random starts
  tpca threshold --overlap 0.01,0.1                                  the criterion beta <u0,v>^(k-2)
  tpca threshold --init unfolding --n 20:80:x2 --trials 400          from an unfolding";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The trials for each threshold, after a few hundred that find where it lies
    #[arg(long, value_name = "N", default_value_t = Threshold::default().trials, value_parser = grid::count)]
    #[arg(help_heading = "Trials")]
    trials: u64,

    #[command(flatten)]
    trial: TrialArgs,

    #[command(flatten)]
    replacing: Overwrite,
}

impl Args {
    pub(crate) fn run(&self, console: &Console) -> Result<()> {
        console.run((), |threshold: &mut Threshold, general| {
            (threshold.trials, general.overwrite) = (self.trials, self.replacing.overwrite);
            self.trial.set(&mut threshold.trial);
        })
    }
}

impl Show for Threshold {
    fn heading(&self, ThresholdSearch { design, grid, .. }: &ThresholdSearch) -> String {
        let strengths = match design.beta[..] {
            [beta] if beta > 0.0 => String::new(),
            [_] => " of negative strength".to_owned(),
            _ => format!(" with strengths as {}", design.beta.iter().join(" : ")),
        };
        trials::heading(&self.trial, design, grid, &strengths)
    }

    fn report(outcome: &Outcome<Self>) -> String {
        format!(
            "\n{}{}",
            findings(&outcome.setup, &outcome.found),
            trials::ending(outcome, outcome.spent)
        )
    }

    fn pictures() -> Vec<String> {
        Figure::files(&["threshold"])
    }

    fn draw(outcome: &Outcome<Self>, folder: &mut Folder) -> Result<()> {
        figures::threshold::figure(&outcome.setup, &outcome.found).write("threshold", folder)
    }
}

fn findings(search: &ThresholdSearch, found: &Thresholds) -> String {
    let (scaled, factor) = scaling(search);
    let mut table = Table::new(["n", "within", "threshold β", "interval", &scaled, "trials"]);
    for row in &found.thresholds {
        // Enough digits to tell the ends of the interval apart.
        let width = row.high.zip(row.low).map_or(1.0, |(high, low)| high / low - 1.0);
        let digits = (2.0 - width.log10()).clamp(4.0, 15.0) as usize;
        let show = |value: Option<f64>| value.map_or("-".to_owned(), |x| text::number(x, digits));
        table.row([
            text::count(row.n),
            curve_label(row.max_iter, row.overlap),
            show(row.beta_half),
            row.low.map_or("-".into(), |_| format!("[{}, {}]", show(row.low), show(row.high))),
            show(row.beta_half.map(|beta| beta * factor(row))),
            text::count(row.trials),
        ]);
    }
    let mut report =
        format!("{table}\nAt the threshold, half the trials end with |⟨u,v⟩| ≥ 1/2.\n");
    if found.thresholds.iter().any(|row| row.beta_half.is_none()) {
        report += "Where none is given, no strength made recovery rare (1/4), or none made it common (3/4).\n";
    }
    if found.thresholds.iter().any(|row| row.beta_half.is_some() && row.low.is_none()) {
        report += "Where no interval is given, it needs more --trials.\n";
    }
    for row in &found.exponents {
        let (label, power) = (curve_label(row.max_iter, row.overlap), row.exponent);
        report += &format!(
            "With {label}, it grows as n^{:.4} [{:.4}, {:.4}]; theory has n^{}.\n",
            power.estimate, power.low, power.high, row.theory
        );
    }
    report
}
