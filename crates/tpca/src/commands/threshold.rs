//! `threshold`: the strength at which half the trials recover the spike.

mod plots;

use serde::Serialize;
use serde_json::json;
use studies::threshold::{Search, Threshold, Thresholds};

use crate::{
    context::Context,
    error::Result,
    parse,
    text::{self, Table},
    trials::{
        self, Saving, Session,
        plots::{curve_label, power_of_n},
    },
};

const EXAMPLES: &str = "\
A GRID is a,b,c or from:to:step or from:to:xFACTOR. With several spikes, --beta gives their ratios.

Examples:
  tpca threshold --k 4 --n 1e3:1e9:x10 --max-iter 20,100 --out k4    from random starts
  tpca threshold --overlap 0.01,0.1                                  the criterion beta <u0,v>^(k-2)
  tpca threshold --init unfolding --n 20:80:x2 --trials 400          from an unfolding";

#[derive(clap::Args, Serialize)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The trials for each threshold, after a few hundred that find where it lies
    #[arg(long, value_name = "N", default_value = "2000", value_parser = parse::count)]
    #[arg(help_heading = "Trials")]
    trials: u64,

    #[command(flatten)]
    #[serde(flatten)]
    trial: trials::Flags,

    #[command(flatten)]
    #[serde(flatten)]
    saving: Saving,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<()> {
    let decades: Vec<_> = (3..=9).map(|power| 10u64.pow(power)).collect();
    let (design, grid) = args.trial.read(&decades, context)?;
    let search = Search { design, grid, trials: args.trials };
    let (plan, saving) = (search.plan()?, &args.saving);
    let session = Session { context, saving, kind: "threshold", plan, trials: args.trials };
    let ratios: Vec<_> = search.design.beta.iter().map(f64::to_string).collect();
    let strengths = match search.design.beta[..] {
        [beta] if beta > 0.0 => String::new(),
        [_] => " of negative strength".to_owned(),
        _ => format!(" with strengths as {}", ratios.join(" : ")),
    };
    let heading = args.trial.describe(&search.design, &search.grid, &strengths);
    if context.flags.dry_run {
        return session.dry_run(args, &heading);
    }

    let (found, _, spent) = session.run(&search, |runner| search.run(runner))?;
    if context.output.keeps_files() {
        context.output.csv("threshold.csv", &found.thresholds)?;
        context.output.figure("threshold", &plots::figure(&search, &found))?;
    }
    let Thresholds { thresholds, exponents } = &found;
    let result =
        json!({"engine": search.design.engine, "thresholds": thresholds, "exponents": exponents});
    context.finish(args, &spent, &result, || {
        format!("{heading}\n{}{}", report(&search, &found), spent.line(context))
    })
}

/// The threshold in the units in which theory holds it fixed: a name, and a factor for each row.
fn scaling(search: &Search) -> (String, impl Fn(&Threshold) -> f64) {
    let theory = search.theory();
    let name = match (search.grid.overlap.is_empty(), search.design.k) {
        (true, _) if theory == 0.0 => "β".to_owned(),
        (true, _) => format!("β / {}", power_of_n(theory)),
        (false, 3) => "β ⟨u₀,v⟩".to_owned(),
        (false, k) => format!("β ⟨u₀,v⟩^{}", k - 2),
    };
    (name, move |row: &Threshold| match row.criterion.zip(row.beta_half) {
        Some((criterion, beta)) => criterion / beta,
        None => (row.n as f64).powf(-theory),
    })
}

fn report(search: &Search, found: &Thresholds) -> String {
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
