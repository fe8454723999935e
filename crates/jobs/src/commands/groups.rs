//! `groups`: overlapping groups in a hypergraph, or topics in documents.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use inference::{Interval, Level};
use moments::groups::{self, Hypergraph, Memberships, Pair, Spectrum, Verdict};
use rayon::prelude::*;
use serde::Serialize;
use tensor_core::Vectors;
use tensor_io::{EdgeFormat, EdgeList, Names, Separator, write_vectors};

use crate::{
    error::{Error, Result},
    folder::{Folder, Work},
    frame::{command::Command, context::Context, dry_run::Plan, settings::Check},
    samples::{self, SampleOptions, number_cell, text_cell},
};

/// The top nodes that are named for each group.
const TOP: usize = 10;
/// About what a fit holds for each member, each edge, each node, and each node and sixteen groups.
const BYTES: [u64; 4] = [16, 40, 330, 400];
/// About the time of a replicate, over that of the fit.
const REPLICATE_TIME: f64 = 0.15;
/// The lines of a table that are formatted at once, by one thread and by all.
const LINES: (usize, usize) = (1 << 12, 1 << 18);

/// Finds overlapping groups in a hypergraph, or topics in documents.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Groups {
    /// How many groups, and their intervals.
    #[serde(flatten)]
    pub fit: SampleOptions,
    /// Pairs of nodes, by name, of which to ask whether they are in one group.
    pub pair: Vec<[String; 2]>,
    /// How a file gives its edges, where it does not show that itself.
    pub format: Option<EdgeFormat>,
    /// What parts the fields of its lines, likewise.
    pub separator: Option<Separator>,
}

/// Edges, in a file or in memory.
#[derive(Debug, Clone)]
pub enum EdgeSource {
    /// A file in any [`EdgeFormat`].
    File(PathBuf),
    /// Edges as from [`EdgeList::from_names`].
    List(Box<EdgeList>),
}

impl<P: AsRef<Path> + ?Sized> From<&P> for EdgeSource {
    fn from(path: &P) -> Self {
        Self::File(path.as_ref().into())
    }
}

impl From<EdgeList> for EdgeSource {
    fn from(edges: EdgeList) -> Self {
        Self::List(edges.into())
    }
}

/// The edges of a [`Groups`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct GroupsSetup {
    /// Their file, if they came from one.
    pub file: Option<PathBuf>,
    /// The edges.
    pub edges: EdgeList,
}

/// The result of a [`Groups`]. Without replicates, only the estimates of intervals are numbers.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GroupsResult {
    /// The number of nodes.
    pub nodes: usize,
    /// The number of edges, with their repeats.
    pub edges: usize,
    /// The confidence level.
    pub level: Level,
    /// What the number of groups rests on.
    pub spectrum: Spectrum,
    /// The groups, the largest first. A single one means that none stands out.
    pub groups: Vec<Group>,
    /// The number of nodes whose main group the data cannot tell.
    pub unassigned: usize,
    /// The answers for the pairs that were asked about.
    pub pairs: Vec<NodePair>,
    /// Whether edges of three or more fix how far the groups overlap.
    pub overlap_identified: bool,
    /// Whether the fit reached its tolerances.
    pub converged: bool,
    /// The names of the nodes, in the order of all that follows.
    #[serde(skip)]
    pub names: Names,
    /// Each node's number of edges, or the sum of their weights.
    #[serde(skip)]
    pub degrees: Vec<f64>,
    /// Each node's main group, where the data can tell.
    #[serde(skip)]
    pub main_groups: Vec<Option<u32>>,
    /// The share of each node's edges that belong to each group.
    #[serde(skip)]
    pub memberships: Memberships,
}

/// One group.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// Its share of the edges.
    pub share: Interval,
    /// The number of nodes whose main group it is.
    pub nodes: usize,
    /// The names of the nodes that say most about it.
    pub top: Vec<String>,
    /// Their numbers.
    #[serde(skip)]
    pub top_nodes: Vec<usize>,
}

/// Whether two nodes are in one group.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct NodePair {
    /// The name of one.
    pub a: String,
    /// The name of the other.
    pub b: String,
    /// The chance that an edge of each lies in one group.
    pub together: Interval,
    /// Whether their main group is the same.
    pub verdict: Verdict,
}

impl GroupsResult {
    /// Whether the nodes with these names are in one group.
    pub fn pair(&self, a: &str, b: &str) -> Result<NodePair> {
        let Pair { together, verdict } =
            self.memberships.pair(find(&self.names, a)?, find(&self.names, b)?);
        Ok(NodePair { a: a.into(), b: b.into(), together, verdict })
    }

    /// The likeliest group of each of some `edges`, new or fitted. Nodes are matched by name, and an
    /// edge with no known node has no group.
    pub fn transform(&self, edges: &EdgeList) -> Vec<Option<u32>> {
        if edges.nodes == self.names {
            self.memberships.assign(&hypergraph(edges))
        } else {
            self.memberships.assign(&hypergraph(&edges.among(&self.names)))
        }
    }

    /// One `part` of each membership's interval, such as its lower end: a vector for each node.
    pub fn membership_ends(&self, part: impl Fn(Interval) -> f64 + Sync) -> Vectors {
        let count = self.groups.len();
        let places = (0..self.nodes * count).into_par_iter().with_min_len(LINES.0);
        let end = |place: usize| part(self.memberships.interval(place / count, place % count));
        Vectors::from_flat(count, places.map(end).collect())
    }
}

fn find(names: &Names, name: &str) -> Result<usize> {
    names
        .find(name)
        .ok_or_else(|| Error::bad_input(format_args!("`pair`: no node is named {name:?}")))
}

fn hypergraph(edges: &EdgeList) -> Hypergraph<'_> {
    let EdgeList { nodes, members, ends, weights, .. } = edges;
    Hypergraph { nodes: nodes.count(), members, ends, weights: weights.as_deref() }
}

impl Check for Groups {
    fn check(&self) -> Result<()> {
        self.fit.check()
    }
}

impl Groups {
    /// Collective: reads the edges, and says about how many bytes their fit needs.
    fn open(&self, source: EdgeSource, context: &Context) -> Result<(GroupsSetup, u64)> {
        let (file, edges) = match source {
            EdgeSource::List(edges) => (None, *edges),
            EdgeSource::File(path) => {
                let edges =
                    samples::read(context, || EdgeList::read(&path, self.format, self.separator))?;
                edges
                    .notes
                    .iter()
                    .for_each(|note| context.observer.note(&format!("{}: {note}", path.display())));
                (Some(path), edges)
            }
        };
        self.pair.iter().flatten().try_for_each(|name| find(&edges.nodes, name).map(drop))?;
        let (nodes, panels) =
            (edges.nodes.count(), self.fit.settings(0).rank.unwrap_or(1).div_ceil(16));
        let counts = [edges.members.len(), edges.ends.len(), nodes, nodes * panels];
        let bytes = counts.iter().zip(BYTES).map(|(&count, bytes)| count as u64 * bytes).sum();
        context.require_memory(bytes, "this hypergraph", "the number of edges or of groups")?;
        Ok((GroupsSetup { file, edges }, bytes))
    }
}

impl Command for Groups {
    const NAME: &'static str = "groups";
    const WORK: Work = Work::Samples;
    type Data<'a> = EdgeSource;
    type Setup = GroupsSetup;
    type Output = GroupsResult;

    fn reads(&self, source: &EdgeSource) -> Vec<PathBuf> {
        let EdgeSource::File(path) = source else { return Vec::new() };
        EdgeList::partners(path).into_iter().flatten().chain([path.clone()]).collect()
    }

    fn tables(&self) -> Vec<String> {
        let ends = ["memberships_low.npy", "memberships_high.npy"].into_iter();
        let ends = ends.filter(|_| self.fit.replicates > 0);
        ["nodes.csv", "edges.csv", "memberships.npy"]
            .into_iter()
            .chain(ends)
            .map(String::from)
            .collect()
    }

    fn plan(
        &self,
        source: EdgeSource,
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(GroupsSetup, Plan)> {
        let (setup, bytes) = self.open(source, context)?;
        let plan = self.fit.plan(context, ranks, (bytes, REPLICATE_TIME), |settings, run| {
            groups::fit(&hypergraph(&setup.edges), settings, run)
        })?;
        Ok((setup, plan))
    }

    fn run(
        &self,
        source: EdgeSource,
        context: &mut Context,
    ) -> Result<(GroupsSetup, GroupsResult)> {
        let ((setup, bytes), settings) =
            (self.open(source, context)?, self.fit.settings(context.general.seed));
        let found = samples::follow(context, bytes, |run| {
            groups::fit(&hypergraph(&setup.edges), &settings, run)
        })?;
        let (names, memberships) = (setup.edges.nodes.clone(), found.memberships);
        let main_group = |node| memberships.main_group(node).map(|group| group as u32);
        let main_groups: Vec<_> =
            (0..names.count()).into_par_iter().with_min_len(LINES.0).map(main_group).collect();
        let count = |group| main_groups.iter().filter(|&&main| main == group).count();
        let group = |(group, &share): (usize, &Interval)| {
            let top_nodes = memberships.top(group, TOP);
            let top = top_nodes.iter().map(|&node| names[node].to_owned()).collect();
            Group { share, nodes: count(Some(group as u32)), top, top_nodes }
        };
        let mut result = GroupsResult {
            nodes: names.count(),
            edges: setup.edges.ends.len(),
            level: settings.level,
            spectrum: found.spectrum,
            groups: found.shares.par_iter().enumerate().map(group).collect(),
            unassigned: count(None),
            pairs: Vec::new(),
            overlap_identified: found.overlap_identified,
            converged: found.converged,
            degrees: found.degrees,
            names,
            main_groups,
            memberships,
        };
        result.pairs = self.pair.iter().map(|[a, b]| result.pair(a, b)).collect::<Result<_>>()?;
        Ok((setup, result))
    }

    fn write(setup: &GroupsSetup, result: &GroupsResult, folder: &mut Folder) -> Result<()> {
        let GroupsResult { names, degrees, main_groups, memberships, .. } = result;
        folder.write("nodes.csv", |file| {
            write_table(
                file,
                "node,degree,group,membership,low,high",
                result.nodes,
                |table, node| {
                    let Interval { estimate, low, high, .. } =
                        memberships.interval(node, memberships.likeliest(node));
                    let (name, degree) = (text_cell(&names[node]), degrees[node].to_string());
                    table.serialize((
                        name,
                        degree,
                        main_groups[node],
                        estimate,
                        number_cell(low),
                        number_cell(high),
                    ))
                },
            )
        })?;
        folder.write("edges.csv", |file| {
            let groups = result.transform(&setup.edges);
            write_table(file, "edge,group", groups.len(), |table, edge| match &setup.edges.names {
                Some(names) => table.serialize((text_cell(&names[edge]), groups[edge])),
                None => table.serialize((edge + 1, groups[edge])),
            })
        })?;
        folder.write("memberships.npy", |file| write_vectors(file, &memberships.estimates))?;
        if memberships.has_intervals() {
            folder.write("memberships_low.npy", |file| {
                write_vectors(file, &result.membership_ends(|x| x.low))
            })?;
            folder.write("memberships_high.npy", |file| {
                write_vectors(file, &result.membership_ends(|x| x.high))
            })?;
        }
        Ok(())
    }
}

/// Writes a table of so many `lines`, which the threads format.
fn write_table(
    file: &mut dyn Write,
    header: &str,
    lines: usize,
    line: impl Fn(&mut csv::Writer<Vec<u8>>, usize) -> csv::Result<()> + Sync,
) -> std::io::Result<()> {
    writeln!(file, "{header}")?;
    for first in (0..lines).step_by(LINES.1) {
        let format = |start: usize| {
            let mut table = csv::Writer::from_writer(Vec::new());
            (start..lines.min(start + LINES.0)).try_for_each(|number| line(&mut table, number))?;
            table.into_inner().map_err(|error| error.into_error())
        };
        let starts = (first..lines.min(first + LINES.1)).into_par_iter().step_by(LINES.0);
        for text in starts.map(format).collect::<Vec<_>>() {
            file.write_all(&text?)?;
        }
    }
    Ok(())
}
