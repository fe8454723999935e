//! `study`: Monte Carlo over a grid.

use jobs::{
    Folder, General, Method, Outcome, Result, Study,
    studies::{self, Design, Rate, Summary},
};

use super::Show;
use crate::{
    figures::{self, plot::Figure},
    flags::{
        general::Overwrite,
        grid::{self, Values},
        trial::TrialArgs,
    },
    report::{
        axes,
        text::{self, Table, rate},
        trials::{self, LEAST_INTERVALS, is_worth_showing},
    },
};

const EXAMPLES: &str = "\
A GRID is a,b,c or from:to:step or from:to:xFACTOR.

Examples:
  tpca study --n 200,600,1e9 --sweep 0.1:2:0.1 --out sweep    recovery against beta / sqrt(n)
  tpca study --beta 1,1.2 --beta-exponent 0.5                 which of two spikes is found
  tpca study --n 1e2:1e8:x10 --beta 3 --overlap 0.9 --functional-overlap 0.5    coverage
  tpca study --method fit --n 40 --beta 9,6 --noise-law t:5   the whole fit, under heavy tails";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The trials of each cell; a finished study can be resumed with more, and with more cells
    #[arg(long, value_name = "N", default_value_t = Study::default().trials, value_parser = grid::count)]
    #[arg(help_heading = "Trials")]
    trials: u64,

    /// Multiply every strength by each of these [default: 1]
    #[arg(long, value_name = "GRID", value_parser = grid::reals)]
    #[arg(allow_hyphen_values = true, help_heading = "Trials")]
    sweep: Option<Values<f64>>,

    /// Fix <a,v> for each spike [default: a is the paper's, on three coordinates]
    #[arg(long, value_name = "C1,C2,...", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(help_heading = "Trials")]
    functional_overlap: Option<Vec<f64>>,

    /// Write every trial to trials.csv
    #[arg(long, help_heading = "Trials")]
    keep_trials: bool,

    /// Write every step of every trial to trace.csv
    #[arg(long, help_heading = "Trials")]
    trace: bool,

    #[command(flatten)]
    trial: TrialArgs,

    #[command(flatten)]
    replacing: Overwrite,
}

/// A column of the report: whether it is shown, its name, and its text for a row.
type Column<'a> = (bool, &'a str, &'a dyn Fn(&Summary) -> String);

impl Args {
    /// Whether it asks for a table that only a folder can take.
    pub(crate) fn needs_folder(&self) -> bool {
        self.keep_trials || self.trace
    }
}

impl Show for Study {
    type Args = Args;

    fn data(_: &Args) {}

    fn set(&mut self, args: &Args, general: &mut General) {
        (self.trials, self.keep_trials, self.trace) = (args.trials, args.keep_trials, args.trace);
        self.sweep = args.sweep.clone().map_or(self.sweep.clone(), |sweep| sweep.0);
        self.functional_overlap.clone_from(&args.functional_overlap);
        args.trial.set(&mut self.trial);
        general.overwrite = args.replacing.overwrite;
    }

    fn heading(&self, study: &studies::Study) -> String {
        let plan = study.plan().unwrap_or_default();
        trials::heading(&self.trial, (&study.design, &study.grid), &plan, &strengths(study))
    }

    fn report(outcome: &Outcome<Self>) -> String {
        format!(
            "\n{}\n{}",
            table(&outcome.setup, &outcome.cells),
            trials::ending(outcome, outcome.spent)
        )
    }

    fn pictures() -> Vec<String> {
        Figure::files(&figures::study::NAMES)
    }

    fn draw(outcome: &Outcome<Self>, folder: &mut Folder) -> Result<()> {
        figures::study::write(&outcome.setup, &outcome.cells, folder)
    }
}

fn strengths(study: &studies::Study) -> String {
    let Design { beta, beta_exponent, .. } = &study.design;
    let power = if *beta_exponent == 0.0 { String::new() } else { format!(" n^{beta_exponent}") };
    let each: Vec<_> = beta.iter().map(|beta| format!("{beta:?}{power}")).collect();
    let swept = if study.grid.sweep == [1.0] { "" } else { ", times the sweep" };
    format!(" with β = {}{swept}", each.join(" and "))
}

/// The rows, without the columns that say nothing about this study.
fn table(study: &studies::Study, rows: &[Summary]) -> String {
    let pair = |ours, paper| format!("{} ({})", rate(ours), rate(paper));
    let several = study.design.beta.len() > 1;
    let has_overlap = !study.grid.overlap.is_empty();
    let (compared, methods) = (axes::compared(&study.grid), &study.grid.method);
    let (fits, iterates) = (methods.contains(&Method::Fit), *methods != [Method::Fit]);
    let covers = |ours: Rate, paper: Rate| {
        let [ours, paper] = [ours, paper].map(|x| x.share().filter(|_| is_worth_showing(&x)));
        if iterates { pair(ours, paper) } else { rate(ours) }
    };
    let columns: [Column; 20] = [
        (true, "n", &|row| text::count(row.n)),
        (study.grid.sweep != [1.0], "sweep", &|row| row.sweep.to_string()),
        (has_overlap, "overlap", &|row| row.overlap.unwrap_or_default().to_string()),
        (!compared.is_empty(), "with", &|row| axes::label(&compared, &row.cell)),
        (iterates, "budget", &|row| row.max_iter.to_string()),
        (several, "spike", &|row| row.spike.to_string()),
        (true, "β", &|row| text::number(row.beta, 4)),
        (has_overlap, "criterion", &|row| row.criterion.map_or("-".into(), |c| text::number(c, 3))),
        (true, "recovered", &|row| {
            format!("{:.3} [{:.3}, {:.3}]", row.recovered, row.recovered_low, row.recovered_high)
        }),
        (several && iterates, "weight (theory)", &|row| pair(row.weight, row.weight_theory)),
        (true, "|⟨u,v⟩|", &|row| rate(Some(row.mean_overlap))),
        (iterates, "steps", &|row| format!("{:.1}", row.mean_iterations)),
        (fits, "rank", &|row| row.rank_found.map_or("-".into(), |rank| format!("{rank:.2}"))),
        (fits, "rank right", &|row| rate(row.rank_right)),
        (fits, "false spikes", &|row| rate(row.false_spikes)),
        (study.design.contrast.is_some(), "rejected", &|row| rate(row.rejected)),
        (true, "intervals", &|row| text::count(row.intervals)),
        (rows.iter().any(|row| row.without_interval > 0), "gave none", &|row| {
            text::count(row.without_interval)
        }),
        (true, "covers β", &|row| covers(row.coverage.beta, row.coverage.beta_paper)),
        (true, "covers ⟨a,v⟩", &|row| {
            covers(row.coverage.functional, row.coverage.functional_paper)
        }),
    ];
    let shown = || columns.iter().filter(|column| column.0);
    let mut table = Table::new(shown().map(|column| column.1));
    rows.iter().for_each(|row| table.row(shown().map(|column| column.2(row))));
    let paper = if iterates { " (and of the paper's)" } else { "" };
    let false_spikes =
        if fits { "\nA fit has a false spike if one of its components recovers none." } else { "" };
    format!(
        "{table}\nEach cell has {}. A trial recovers a spike if |⟨u,v⟩| ≥ 1/2. Coverage is that of\n\
         calibrated {} intervals{paper}, over the trials that recovered, converged and gave\n\
         an interval. It is shown where they are {LEAST_INTERVALS} or more.{false_spikes}",
        text::plural(study.trials as usize, "trial"),
        study.design.level,
    )
}
