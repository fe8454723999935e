//! `reproduce`: the paper's figures and table, and three figures that it could not make.

use jobs::{
    Engine, Folder, General, Outcome, Reproduce, Result,
    studies::paper::{Comparison, Experiments, TABLE_SIDES},
};

use super::Show;
use crate::{
    figures::{self, page, plot::Figure},
    flags::{general::Overwrite, grid, parse},
    report::{
        text::{Table, rate},
        trials::{self, row_name, verdict},
    },
};

/// Where the results go with no `--out`.
pub(crate) const FOLDER: &str = "reproduction";

const PAGE: &str = "index.html";

const EXAMPLES: &str = "\
Examples:
  tpca reproduce                                           then open reproduction/index.html
  mpirun -n 64 tpca-dist reproduce --engine dense --out d  the same on whole tensors";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How the paper's trials are run; those at larger n are always tensor-free [default: tensor-free]
    #[arg(long, value_name = "ENGINE", value_parser = parse::engine())]
    engine: Option<Engine>,

    /// At most this many trials in a cell; a threshold keeps at least 200, and what Table 1 is
    /// judged against 20,000 [default: the paper's counts]
    #[arg(long, value_name = "N", value_parser = grid::count)]
    trials: Option<u64>,

    #[command(flatten)]
    replacing: Overwrite,
}

impl Show for Reproduce {
    type Args = Args;

    fn data(_: &Args) {}

    fn set(&mut self, args: &Args, general: &mut General) {
        self.engine = args.engine.unwrap_or(self.engine);
        (self.trials, general.overwrite) = (args.trials, args.replacing.overwrite);
    }

    fn heading(&self, _: &Experiments) -> String {
        format!(
            "Model:  k = 3, one or two random spikes, in i.i.d. N(0, 1/n) noise\n\
             Method: the experiments of \"Power Iteration for Tensor PCA\", with its plain iteration\n\
             Engine: {}\n",
            self.engine.name()
        )
    }

    fn report(outcome: &Outcome<Self>) -> String {
        let (table, verdict) = (table(&outcome.found.table), verdict(&outcome.found.table));
        let ending = trials::ending(outcome, outcome.spent);
        format!(
            "\nTable 1. The paper's values are judged against precise ones, from 20,000 trials.\n{table}\n{verdict}\n{ending}Open {PAGE} there.\n"
        )
    }

    fn pictures() -> Vec<String> {
        [Figure::files(&figures::reproduce::names()), vec![PAGE.to_owned()]].concat()
    }

    fn draw(outcome: &Outcome<Self>, folder: &mut Folder) -> Result<()> {
        let exhibits = figures::reproduce::exhibits(&outcome.setup, outcome);
        exhibits.iter().try_for_each(|exhibit| exhibit.figure.write(&exhibit.name, folder))?;
        let (seed, trials) = (outcome.settings.general().seed, outcome.settings.command().trials);
        let page =
            page::render(&exhibits, &outcome.found.table, outcome.engine.name(), seed, trials);
        folder.write(PAGE, |file| file.write_all(page.as_bytes()))
    }
}

fn table(entries: &[Comparison]) -> Table {
    let sides = TABLE_SIDES.iter().map(|n| format!("n = {n} "));
    let mut table = Table::new([String::new(), String::new()].into_iter().chain(sides));
    for row in entries.chunks(TABLE_SIDES.len()) {
        let mut line = |names: [&str; 2], cell: fn(&Comparison) -> String| {
            table.row(names.map(String::from).into_iter().chain(row.iter().map(cell)));
        };
        line([&row_name(&row[0]), "paper"], |entry| {
            format!("{:.3}{}", entry.paper, if entry.agrees == Some(false) { '*' } else { ' ' })
        });
        line(["", "precise"], |entry| rate(entry.precise) + " ");
        line(["", "ours"], |entry| rate(entry.ours) + " ");
    }
    table
}
