//! Hypergraphs and documents: edges of any sizes, among nodes with names.

mod hif;
mod layout;
mod names;
mod read;
mod rows;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::names::Names;
use self::{
    names::Index,
    read::{read_one, read_simplices},
    rows::Rows,
};
use crate::{
    error::{Cause, Error},
    text::fields::Separator,
};

/// The pairs of names that look alike which a note shows after the first.
const MORE_TWINS: usize = 2;

/// How a file gives its edges.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeFormat {
    /// Each line lists the members of an edge.
    #[default]
    Lines,
    /// The same, and then the edge's weight, as in a .tns file.
    Weighted,
    /// Each line names an edge and then one or more of its members.
    Incidence,
    /// The JSON of the Hypergraph Interchange Format.
    Hif,
    /// Two files: `nverts` has the size of each edge, and `simplices` all their members.
    Simplices,
}

/// What is wrong with a file of edges.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum EdgeProblem {
    #[error("it holds no edges")]
    Empty,
    #[error(
        "it holds an array or a matrix, not edges: write the members of one edge on each line. For a \
         table of samples, use tpca moments"
    )]
    Array,
    #[error("line {0} is not UTF-8: save the file in that encoding")]
    Encoding(u64),
    #[error(
        "its two columns may be the two ends of each edge, or an edge and one of its members. Pass \
         `format` lines for the first, or `format` incidence for the second"
    )]
    TwoColumns,
    #[error(
        "its last column may hold the weights of the edges, or one more member. Pass `format` \
         weighted for the first, or `format` lines for the second"
    )]
    LastColumn,
    #[error(
        "its first column counts the lines, so it may name the edges. Pass `format` incidence if it \
         does, or `format` lines if it is a member"
    )]
    Numbered,
    #[error(
        "its last line holds the sum of the other weights, like a total: remove that line, or move it \
         up if it is an edge"
    )]
    Total,
    #[error(
        "its header does not say which columns are members. Keep only those, or pass `format` lines, \
         weighted (a weight comes last) or incidence (the edge's name comes first)"
    )]
    Header,
    #[error(
        "it holds only 0 and 1, like an incidence or adjacency matrix: list the members of each edge \
         instead, or pass `format` lines if 0 and 1 are the nodes"
    )]
    Matrix,
    #[error(
        "its fields are fractions, like a table of samples, which tpca moments takes. If they are \
         the names of nodes, pass `format` lines"
    )]
    Measurements,
    #[error(
        "its lines may be sentences with punctuation, or lists of long names. Pass `separator` space \
         for the first, or name the mark that parts the names"
    )]
    Prose,
    #[error(
        "its first line may give the sizes and a count, and not an edge. If it does, delete it. If it \
         is an edge, move it to the end"
    )]
    SizeLine,
    #[error("edge {edge} must be members and then a weight of 0 or more, but it ends in {text:?}")]
    Weight { edge: usize, text: String },
    #[error("it is not in the Hypergraph Interchange Format: {0}")]
    Hif(String),
    #[error(
        "its name must have \"nverts\" or \"simplices\" in it, and the other file must lie beside it"
    )]
    NoPartner,
    #[error("the sizes in {} must be whole numbers that add up to the {members} members in {}", sizes.display(), simplices.display())]
    Sizes { sizes: PathBuf, simplices: PathBuf, members: usize },
}

/// The edges of a hypergraph, or the words of some documents.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct EdgeList {
    /// The names of the nodes: whole numbers in order, and then other names as they first appear.
    pub nodes: Names,
    /// The members of one edge after another, by their place in `nodes`.
    pub members: Vec<u32>,
    /// Where in `members` each edge ends.
    pub ends: Vec<usize>,
    /// The weights of the edges, if they have any.
    pub weights: Option<Vec<f64>>,
    /// The names of the edges, if they have any.
    pub names: Option<Names>,
    /// How the file was read.
    pub format: EdgeFormat,
    /// What the file holds that was passed over.
    pub notes: Vec<String>,
}

impl EdgeList {
    /// Edges that are given by the names of their members.
    pub fn from_names(edges: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>) -> Self {
        let mut rows = Rows::default();
        for edge in edges {
            for name in edge {
                let field = rows.name(name.as_ref());
                rows.fields.push(field);
            }
            rows.end_row();
        }
        rows.into_edges(None, &[])
    }

    /// Edges whose `members` are places among some `nodes`, and end at `ends`. The names are kept as
    /// they stand, in the order that a file would give them.
    ///
    /// # Panics
    /// If a member is no place among the nodes.
    pub fn from_places(nodes: &[impl AsRef<str>], members: &[u32], ends: Vec<usize>) -> Self {
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        let number = |&node: &usize| rows::whole_number(nodes[node].as_ref().as_bytes());
        order.sort_by_cached_key(|node| number(node).unwrap_or(u32::MAX));
        let mut places = vec![0; nodes.len()];
        order.iter().zip(0..).for_each(|(&node, place)| places[node] = place);
        let members = members.iter().map(|&node| places[node as usize]).collect();
        let nodes = order.iter().map(|&node| nodes[node].as_ref()).collect();
        Self { nodes, members, ends, ..Self::default() }
    }

    /// Reads a file, which may be gzipped. What is not given is told from the file, or asked for.
    pub fn read(
        path: impl AsRef<Path>,
        format: Option<EdgeFormat>,
        separator: Option<Separator>,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut edges = match (format, Self::partners(path)) {
            (None | Some(EdgeFormat::Simplices), Some(pair))
                if pair.iter().all(|file| file.exists()) =>
            {
                read_simplices(pair, separator)?
            }
            (Some(EdgeFormat::Simplices), _) => {
                return Err(Cause::from(EdgeProblem::NoPartner).at(path));
            }
            _ => read_one(path, format, separator).map_err(|cause| cause.at(path))?,
        };
        edges.notes.extend(note_twins(&edges.nodes));
        if edges.members.is_empty() {
            Err(Cause::from(EdgeProblem::Empty).at(path))
        } else {
            Ok(edges)
        }
    }

    /// The `nverts` and `simplices` files, if `path` is named as one of them.
    pub fn partners(path: &Path) -> Option<[PathBuf; 2]> {
        let (name, words) = (path.file_name()?.to_str()?, ["nverts", "simplices"]);
        let (before, after) = words.iter().find_map(|word| name.rsplit_once(word))?;
        Some(words.map(|word| {
            let file = path.with_file_name(format!("{before}{word}{after}"));
            let unpacked = after.strip_suffix(".gz").map_or(format!("{after}.gz"), String::from);
            if file.exists() {
                file
            } else {
                path.with_file_name(format!("{before}{word}{unpacked}"))
            }
        }))
    }

    /// The same edges among `nodes`, without the members that are not there.
    pub fn among(&self, nodes: &Names) -> Self {
        let mut index = Index::default();
        nodes.iter().for_each(|name| _ = index.number(name.as_bytes()));
        let known =
            |name: &str| index.number(name.as_bytes()).filter(|&n| (n as usize) < nodes.count());
        let numbers: Vec<Option<u32>> = self.nodes.iter().map(known).collect();
        let (mut members, mut ends) = (Vec::new(), Vec::new());
        for (start, &end) in [0].iter().chain(&self.ends).zip(&self.ends) {
            members.extend(
                self.members[*start..end].iter().filter_map(|&node| numbers[node as usize]),
            );
            ends.push(members.len());
        }
        Self { nodes: nodes.clone(), members, ends, ..self.clone() }
    }
}

/// Names that look alike may be slips, or differ on purpose, as "US" and "us" do. Only the user knows.
fn note_twins(nodes: &Names) -> Option<String> {
    let mut twins = nodes.twins();
    let [a, b] = twins.next()?;
    let mut note = format!("names are taken as they stand, so {a:?} and {b:?} are two nodes");
    for [a, b] in twins.by_ref().take(MORE_TWINS) {
        note += &format!(", as are {a:?} and {b:?}");
    }
    Some(match twins.count() {
        0 => note,
        more => format!("{note}, and {more} more like these"),
    })
}
