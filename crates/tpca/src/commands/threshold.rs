//! `threshold`: the strength at which some share of the trials recover the spike.

use itertools::Itertools;
use jobs::{
    Folder, General, Outcome, Result, Threshold,
    studies::threshold::{ThresholdSearch, Thresholds},
};

use super::Show;
use crate::{
    figures::{self, plot::Figure},
    flags::{general::Overwrite, grid, trial::TrialArgs},
    report::{
        axes,
        text::{self, Table},
        trials::{self, scaling},
    },
};

const EXAMPLES: &str = "\
A GRID is a,b,c or from:to:step or from:to:xFACTOR. With several spikes, --beta gives their ratios.

Examples:
  tpca threshold --k 4 --n 1e3:1e9:x10 --max-iter 20,100 --out k4    from random starts
  tpca threshold --overlap 0.01,0.1                                  the criterion beta <u0,v>^(k-2)
  tpca threshold --init random,trace --n 1e3:1e12:x1000              two starts, side by side
  tpca threshold --noise symmetric --method power,amp --max-iter 40  two methods
  tpca threshold --method fit --n 30 --target 0.8 --trials 400       where a fit has 80% power";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The trials for each threshold, after a few hundred that find where it lies
    #[arg(long, value_name = "N", default_value_t = Threshold::default().trials, value_parser = grid::count)]
    #[arg(help_heading = "Trials")]
    trials: u64,

    /// The share of the trials that are to recover a spike, or to reject any --contrast
    #[arg(long, value_name = "P", default_value_t = Threshold::default().target)]
    #[arg(allow_negative_numbers = true, help_heading = "Trials")]
    target: f64,

    #[command(flatten)]
    trial: TrialArgs,

    #[command(flatten)]
    replacing: Overwrite,
}

impl Show for Threshold {
    type Args = Args;

    fn data(_: &Args) {}

    fn set(&mut self, args: &Args, general: &mut General) {
        (self.trials, general.overwrite) = (args.trials, args.replacing.overwrite);
        self.target = args.target;
        args.trial.set(&mut self.trial);
    }

    fn heading(&self, search: &ThresholdSearch) -> String {
        let ThresholdSearch { design, grid, .. } = search;
        let strengths = match design.beta[..] {
            [beta] if beta > 0.0 => String::new(),
            [_] => " of negative strength".to_owned(),
            _ => format!(" with strengths as {}", design.beta.iter().join(" : ")),
        };
        trials::heading(&self.trial, (design, grid), &search.plan().unwrap_or_default(), &strengths)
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
    let ((scaled, factor), names) = (scaling(search), axes::of_threshold(&search.grid));
    let mut table = Table::new(["n", "with", "threshold β", "interval", &scaled, "trials"]);
    for row in &found.thresholds {
        // Enough digits to tell the ends of the interval apart.
        let width = row.high.zip(row.low).map_or(1.0, |(high, low)| high / low - 1.0);
        let digits = (2.0 - width.log10()).clamp(4.0, 15.0) as usize;
        let show = |value: Option<f64>| value.map_or("-".to_owned(), |x| text::number(x, digits));
        table.row([
            text::count(row.n),
            axes::label(&names, &row.cell),
            show(row.beta_half),
            row.low.map_or("-".into(), |_| format!("[{}, {}]", show(row.low), show(row.high))),
            show(row.beta_half.map(|beta| beta * factor(row))),
            text::count(row.trials),
        ]);
    }
    let share = match search.target {
        0.5 => "half".to_owned(),
        target => format!("a share {target} of"),
    };
    let event = match search.design.contrast {
        Some([i, j]) => format!("find the first spike and reject v[{i}] = v[{j}]"),
        None => "end with |⟨u,v⟩| ≥ 1/2".to_owned(),
    };
    let mut report = format!("{table}\nAt the threshold, {share} the trials {event}.\n");
    if found.thresholds.iter().any(|row| row.beta_half.is_none()) {
        report += "Where none is given, no strength gave a third of those odds, or none gave three times them.\n";
    }
    if found.thresholds.iter().any(|row| row.beta_half.is_some() && row.low.is_none()) {
        report += "Where no interval is given, it needs more --trials.\n";
    }
    for cell in found.thresholds.iter().map(|row| row.cell).filter(|x| x.n == search.grid.n[0]) {
        let Some(row) = found.exponent(cell) else { continue };
        let (label, power) = (axes::label(&names, &cell), row.exponent);
        report += &format!(
            "With {label}, it grows as n^{:.4} [{:.4}, {:.4}]; theory has n^{}.\n",
            power.estimate, power.low, power.high, row.theory
        );
    }
    report
}
