//! `reproduce`: the paper's figures and table, and two figures that it could not make.

mod figures;
mod page;

use serde::Serialize;
use serde_json::json;
use studies::{
    Engine,
    paper::{Comparison, Experiments, Quantity, TABLE_SIDES},
};

use crate::{
    context::Context,
    error::Result,
    parse,
    text::{Table, rate},
    trials::{Saving, Session},
};

/// Where the results go with no `--out`.
pub(crate) const FOLDER: &str = "reproduction";

const EXAMPLES: &str = "\
Examples:
  tpca reproduce                                           then open reproduction/index.html
  mpirun -n 64 tpca-dist reproduce --engine dense --out d  the same on whole tensors";

#[derive(clap::Args, Serialize)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// How the paper's trials are run; those at larger n are always tensor-free
    #[arg(long, value_name = "ENGINE", default_value = "tensor-free")]
    #[arg(value_parser = parse::engine())]
    engine: Engine,

    /// At most this many trials in a cell; a threshold keeps at least 200, and what Table 1 is
    /// judged against 20,000 [default: the paper's counts]
    #[arg(long, value_name = "N", value_parser = parse::count)]
    trials: Option<u64>,

    #[command(flatten)]
    #[serde(flatten)]
    saving: Saving,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<()> {
    let (seed, precision) = (context.flags.seed, context.flags.precision.unwrap_or_default());
    let trials = args.trials.map_or(Experiments::MOST_TRIALS, |n| n.min(Experiments::MOST_TRIALS));
    let experiments = Experiments::new(seed, args.engine, precision, trials);
    let (plan, saving) = (experiments.plan()?, &args.saving);
    let session = Session { context, saving, kind: "reproduction", plan, trials };
    let engine = args.engine.name();
    let heading = format!(
        "Model:  k = 3, one or two random spikes, in i.i.d. N(0, 1/n) noise\n\
         Method: the experiments of \"Power Iteration for Tensor PCA\", with its plain iteration\n\
         Engine: {engine}\n"
    );
    if context.flags.dry_run {
        return session.dry_run(args, &heading);
    }

    let settings = json!({"seed": seed, "engine": args.engine, "precision": precision});
    let (results, _, spent) = session.run(&settings, |runner| experiments.run(runner))?;
    if context.output.keeps_files() {
        let exhibits = figures::write(&results, &context.output)?;
        context.output.csv("table1.csv", &results.table)?;
        let page = page::render(&exhibits, &results.table, engine, seed, args.trials);
        context.output.write("index.html", |file| file.write_all(page.as_bytes()))?;
    }
    let result = json!({
        "engine": args.engine, "table1": results.table,
        "thresholds": results.thresholds.thresholds, "exponents": results.thresholds.exponents,
    });
    context.finish(args, &spent, &result, || {
        let (table, verdict) = (table(&results.table), verdict(&results.table));
        format!(
            "{heading}\nTable 1, ours (and the paper's):\n{table}\n{verdict}\n{}Open index.html there.\n",
            spent.line(context)
        )
    })
}

fn row_name(entry: &Comparison) -> String {
    let spike = ["₁", "₂"][entry.spike];
    match entry.quantity {
        Quantity::Weight => format!("weight p{spike}"),
        Quantity::CoverageBeta => format!("coverage of β{spike}"),
        Quantity::CoverageFunctional => format!("coverage of ⟨a,v{spike}⟩"),
    }
}

fn table(entries: &[Comparison]) -> Table {
    let sides = TABLE_SIDES.iter().map(|n| format!("n = {n} "));
    let mut table = Table::new([String::new()].into_iter().chain(sides));
    for row in entries.chunks(TABLE_SIDES.len()) {
        let cells = row.iter().map(|entry| {
            let mark = if entry.agrees == Some(false) { '*' } else { ' ' };
            format!("{} ({:.3}){mark}", rate(entry.ours), entry.paper)
        });
        table.row([row_name(&row[0])].into_iter().chain(cells));
    }
    table
}

/// How many entries of Table 1 agree.
fn verdict(entries: &[Comparison]) -> String {
    let count = |agrees| entries.iter().filter(|entry| entry.agrees == Some(agrees)).count();
    let (agreeing, judged) = (count(true), count(true) + count(false));
    format!(
        "{agreeing} of {judged} entries agree within their 95% sampling error; the others are marked *.\n\
         Chance alone would put {:.1} outside.",
        0.05 * judged as f64
    )
}
