//! `groups`: overlapping groups in a hypergraph, or topics in documents.

use std::path::PathBuf;

use itertools::Itertools;
use jobs::{
    EdgeSource, Folder, General, Groups, GroupsResult, GroupsSetup, NodePair, Outcome, Rank,
    Result,
    method_of_moments::groups::{Spectrum, Verdict},
    tensor_io::{EdgeFormat, Separator},
};

use super::Show;
use crate::{
    figures::{self, plot::Figure},
    flags::samples::{SampleArgs, separator},
    report::text::{Table, count, ends, number, plural, printable},
};

/// The top nodes that are shown for each group, and the characters of each name.
const SHOWN: (usize, usize) = (6, 24);

const EXAMPLES: &str = "\
Examples:
  tpca groups edges.txt --out results       every group, with tables and pictures
  tpca groups edges.txt --pair Ana,Ben      are these two in one group?
  tpca groups documents.txt --rank 5        five topics; a line is a document
  tpca groups pairs.csv --format incidence  each line is an edge and one of its members";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The edges: text with one on each line, a table of edge and node, HIF JSON, a .tns list, or
    /// either of an nverts and a simplices file. Any may be gzipped
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// How the file gives its edges: lines, weighted (a weight ends each line), incidence (an edge's
    /// name begins each line), hif or simplices [default: as the file shows]
    #[arg(long, value_name = "KIND", value_parser = format)]
    format: Option<EdgeFormat>,

    /// What parts the names: space, tab, comma, semicolon or bar [default: as the file shows]
    #[arg(long, value_name = "MARK", value_parser = separator)]
    separator: Option<Separator>,

    /// Ask whether two nodes are in one group; may be repeated. Put a name that has a comma in
    /// double quotes, as in CSV
    #[arg(long, value_name = "A,B", value_parser = pair, allow_hyphen_values = true)]
    pair: Vec<[String; 2]>,

    #[command(flatten)]
    fit: SampleArgs,
}

fn format(text: &str) -> Result<EdgeFormat, &'static str> {
    match text {
        "lines" => Ok(EdgeFormat::Lines),
        "weighted" | "tns" => Ok(EdgeFormat::Weighted),
        "incidence" => Ok(EdgeFormat::Incidence),
        "hif" => Ok(EdgeFormat::Hif),
        "simplices" => Ok(EdgeFormat::Simplices),
        _ => Err("give lines, weighted, incidence, hif or simplices"),
    }
}

fn pair(text: &str) -> Result<[String; 2], &'static str> {
    Separator::Comma
        .split(text)
        .try_into()
        .map_err(|_| "give the names of two nodes, as in Ana,Ben")
}

impl Show for Groups {
    type Args = Args;

    fn data(args: &Args) -> EdgeSource {
        (&args.file).into()
    }

    fn set(&mut self, args: &Args, _: &mut General) {
        args.fit.set(&mut self.fit);
        (self.format, self.separator) = (args.format, args.separator);
        self.pair.clone_from(&args.pair);
    }

    fn heading(&self, GroupsSetup { file, edges, .. }: &GroupsSetup) -> String {
        let sizes = [0].iter().chain(&edges.ends).zip(&edges.ends).map(|(start, end)| end - start);
        let sizes = match sizes.minmax().into_option().unwrap_or_default() {
            (least, most) if least == most => plural(most, "member"),
            (least, most) => format!("{least} to {}", plural(most, "member")),
        };
        format!(
            "Edges:  {}: {} of {sizes}{}, among {}\n",
            file.as_deref().unwrap_or("memory".as_ref()).display(),
            plural(edges.ends.len(), "edge"),
            if edges.weights.is_some() { ", with weights" } else { "" },
            plural(edges.nodes.count(), "node"),
        )
    }

    fn report(outcome: &Outcome<Self>) -> String {
        let is_given = outcome.settings.command().fit.rank != Rank::Auto;
        let cautions = cautions(outcome).map(|caution| format!("Caution: {caution}\n")).collect();
        let parts = [noise(outcome, is_given), groups(outcome), pairs(outcome), cautions];
        parts.iter().filter(|part| !part.is_empty()).join("\n")
    }

    fn cautions(outcome: &Outcome<Self>) -> Vec<String> {
        cautions(outcome).map(String::from).collect()
    }

    fn pictures() -> Vec<String> {
        Figure::files(&figures::groups::NAMES)
    }

    fn draw(outcome: &Outcome<Self>, folder: &mut Folder) -> Result<()> {
        figures::groups::write(outcome, folder)
    }
}

fn noise(result: &GroupsResult, is_given: bool) -> String {
    let Spectrum { floor, above_floor, unsupported, counted_all, clearest_gap, .. } =
        result.spectrum;
    let at_least = if counted_all { "" } else { "at least " };
    let stand = if above_floor == 1 { "stands" } else { "stand" };
    let above = plural(above_floor, "eigenvalue");
    let mut text =
        format!("Noise:  {at_least}{above} {stand} above the floor of {}", number(floor, 3));
    if let Some(gap) = clearest_gap {
        text += &format!("; the clearest gap is after {gap}");
        if gap != result.groups.len() + unsupported {
            text += &format!(" (--rank {gap})");
        }
    }
    if !counted_all && !is_given {
        text += "\n        That is more than --max-rank, so only those before the gap are fitted.";
    }
    if unsupported > 0 {
        let (rest, are) = if unsupported == 1 { ("rests", "is") } else { ("rest", "are") };
        text += &format!(
            "\n        Of their groups, {unsupported} {rest} on too few edges, and {are} left out."
        );
    }
    text + "\n"
}

fn groups(result: &GroupsResult) -> String {
    if result.groups.len() == 1 && result.spectrum.above_floor <= 1 + result.spectrum.unsupported {
        return "No groups stand out: these edges cannot be told from draws of one group.\n"
            .to_owned();
    }
    let interval = format!("{} interval", result.level);
    let mut table = Table::new(["group", "share of edges", &interval, "nodes", "top nodes"]);
    for (index, group) in result.groups.iter().enumerate() {
        let top = group.top.iter().take(SHOWN.0).map(|name| printable(name, SHOWN.1)).join(", ");
        let share = format!("{:.3}", group.share.estimate);
        table.row([
            index.to_string(),
            share,
            ends(&group.share, 3),
            count(group.nodes as u64),
            top,
        ]);
    }
    let unassigned = match result.unassigned {
        0 => String::new(),
        nodes => format!("For {}, the data cannot tell a main group.\n", plural(nodes, "node")),
    };
    let outside = match 1.0 - result.groups.iter().map(|group| group.share.estimate).sum::<f64>() {
        share if share < 0.005 => String::new(),
        share => format!("About {:.0}% of the edges lie in none of them.\n", 100.0 * share),
    };
    format!("Found {}:\n{table}{outside}{unassigned}", plural(result.groups.len(), "group"))
}

fn pairs(result: &GroupsResult) -> String {
    if result.pairs.is_empty() {
        return String::new();
    }
    let mut table =
        Table::new(["pair", "together", &format!("{} interval", result.level), "main group"]);
    for NodePair { a, b, together, verdict, .. } in &result.pairs {
        let verdict = match verdict {
            Verdict::Same => "same",
            Verdict::Different => "different",
            Verdict::Undecided => "undecided",
        };
        let names = format!("{}, {}", printable(a, SHOWN.1), printable(b, SHOWN.1));
        table.row([names, format!("{:.3}", together.estimate), ends(together, 3), verdict.into()]);
    }
    format!("The chance that an edge of each node lies in one group:\n{table}")
}

fn cautions(result: &GroupsResult) -> impl Iterator<Item = &'static str> {
    let cautions = [
        (
            result.groups.len() > result.spectrum.above_floor.max(1),
            "--rank asks for more groups than stand above the noise. Some of these are chance,\nand \
             the intervals do not allow for that.",
        ),
        (
            !result.overlap_identified,
            "some groups have too few edges of three or more to tell how far they overlap. They\nare \
             taken to be as separate as the pairs allow, and the intervals assume that.",
        ),
        (
            !result.converged,
            "the fit has not settled, as when groups are nearly alike. Try a lower --rank.",
        ),
    ];
    cautions.into_iter().filter(|caution| caution.0).map(|caution| caution.1)
}
