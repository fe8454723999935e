//! `moments`: the independent components of a table.

use std::path::PathBuf;

use itertools::Itertools;
use jobs::{
    Folder, General, Moments, MomentsResult, MomentsSetup, Outcome, Result, TableSource,
    tensor_io::Separator,
};

use super::Show;
use crate::{
    figures::{self, moments::cumulant, plot::Figure},
    flags::samples::{SampleArgs, separator},
    report::text::{Table, ends, number, plural, printable},
};

/// The entries of the mixing that are shown for each source, and the characters of each name.
const SHOWN: (usize, usize) = (4, 20);

const EXAMPLES: &str = "\
Examples:
  tpca moments table.csv --out results   every source, with tables and pictures
  tpca moments table.npy --k 3           skewed sources
  tpca moments signals.csv --block 200   a time series, whose memory is well under 200 rows";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The table, with a sample in each row: a .npy or .npz file, or text such as CSV, which may be
    /// gzipped
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// The array to take from a .npz file that holds several
    #[arg(long, value_name = "NAME")]
    array: Option<String>,

    /// What parts the fields: space, tab, comma, semicolon or bar [default: as the file shows]
    #[arg(long, value_name = "MARK", value_parser = separator)]
    separator: Option<Separator>,

    /// 3 for directions of skewness, 4 for directions of kurtosis [default: 4]
    #[arg(long, value_name = "3|4")]
    k: Option<usize>,

    /// For a time series: how many consecutive rows count as one independent sample [default: 1]
    #[arg(long, value_name = "ROWS")]
    block: Option<usize>,

    #[command(flatten)]
    fit: SampleArgs,
}

impl Show for Moments {
    type Args = Args;

    fn data(args: &Args) -> TableSource<'_> {
        TableSource::File(args.file.clone(), args.array.clone())
    }

    fn set(&mut self, args: &Args, _: &mut General) {
        args.fit.set(&mut self.fit);
        (self.k, self.block) = (args.k.unwrap_or(self.k), args.block.unwrap_or(self.block));
        self.separator = args.separator;
    }

    fn heading(&self, MomentsSetup { file, rows, columns, .. }: &MomentsSetup) -> String {
        let file = file.as_deref().unwrap_or("memory".as_ref()).display();
        format!("Table:  {file}: {} of {}\n", plural(*rows, "row"), plural(columns.len(), "column"))
    }

    fn report(outcome: &Outcome<Self>) -> String {
        let remarks = remarks(outcome, outcome.settings.command().block).join("\n");
        format!("{}\n{}\n{remarks}\n", columns(outcome), sources(outcome))
    }

    fn cautions(outcome: &Outcome<Self>) -> Vec<String> {
        let remarks = remarks(outcome, outcome.settings.command().block);
        remarks.iter().filter_map(|line| line.strip_prefix("Caution: ")).map(String::from).collect()
    }

    fn pictures() -> Vec<String> {
        Figure::files(&figures::moments::NAMES)
    }

    fn draw(outcome: &Outcome<Self>, folder: &mut Folder) -> Result<()> {
        figures::moments::write(outcome, folder)
    }
}

fn columns(MomentsResult { columns, constant, span, .. }: &MomentsResult) -> String {
    let mut text = String::new();
    if !constant.is_empty() {
        let names = constant.iter().map(|name| printable(name, SHOWN.1)).join(", ");
        text += &format!("        Constant, and so left out: {names}\n");
    }
    if span + constant.len() < columns.len() {
        text += &format!(
            "        The columns are collinear: they span {}\n",
            plural(*span, "dimension")
        );
    }
    text
}

fn sources(result: &MomentsResult) -> String {
    let name = cumulant(result.k);
    if result.components.is_empty() && !result.tested {
        return "No source can be told from so few rows.\n".into();
    } else if result.components.is_empty() {
        return format!(
            "No source was found: no direction's {name} held up in rows that had not chosen it.\n"
        );
    }
    let interval = format!("{} interval", result.level);
    let mut table = Table::new(["source", name, &interval, "largest entries of its mixing"]);
    for (index, component) in result.components.iter().enumerate() {
        let entries = result.columns.iter().zip(&component.mixing.estimate);
        let mut largest = entries
            .sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()))
            .take(SHOWN.0)
            .map(|(name, &entry)| format!("{}: {}", printable(name, SHOWN.1), number(entry, 3)));
        let beta = &component.beta;
        table.row([
            index.to_string(),
            format!("{:.3}", beta.estimate),
            ends(beta, 3),
            largest.join(", "),
        ]);
    }
    format!("Found {}:\n{table}", plural(result.components.len(), "source"))
}

fn remarks(result: &MomentsResult, block: usize) -> Vec<String> {
    let (shown, passed) = (result.components.len(), result.significant);
    if !result.tested {
        return vec![
            "Caution: the test needs 40 rows, and three for each column. The directions that --rank gives\n\
             without it may be noise, and have no intervals."
                .into(),
        ];
    }
    let mut lines = vec![match (block, result.serial_correlation) {
        (1, None) => "The test and the intervals take the rows as independent; for a time series, see --block.".into(),
        (1, Some(correlation)) => format!(
            "Caution: neighbouring rows are correlated ({correlation:.2}), but the test and the intervals \
             take them\nas independent. For a time series, pass a --block of several times its memory."
        ),
        _ => format!("The test and the intervals take blocks of {block} rows as independent."),
    }];
    if shown > passed {
        lines.push(format!("Caution: only {passed} passed the test. The others may be noise, and have no intervals."));
    } else if shown < passed {
        lines.push(format!("In all, {passed} passed the test: --rank shows only the strongest."));
    }
    if !result.counted_all {
        lines.push("The search stopped at --max-rank; there may be more sources.".into());
    }
    if !result.converged {
        lines.push(
            "Caution: the fit has not settled, as when the sources are not independent.".into(),
        );
    }
    lines
}
