//! The Hypergraph Interchange Format: JSON with a record for each pair of an edge and a member.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::{EdgeList, EdgeProblem, rows::Rows};

#[derive(Deserialize)]
struct File {
    incidences: Vec<Incidence>,
    #[serde(default)]
    nodes: Vec<Node>,
    #[serde(default)]
    edges: Vec<Edge>,
}

#[derive(Deserialize)]
struct Incidence {
    edge: Name,
    node: Name,
    weight: Option<f64>,
    direction: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Node {
    node: Name,
}

#[derive(Deserialize)]
struct Edge {
    edge: Name,
    weight: Option<f64>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Name(Box<str>);

impl TryFrom<Value> for Name {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text.into())),
            Value::Number(number) => Ok(Self(number.to_string().into())),
            _ => Err("a node or an edge must be a string or an integer"),
        }
    }
}

pub(super) fn read(text: &[u8]) -> Result<EdgeList, EdgeProblem> {
    // In messages, backquotes mark the names of settings.
    let problem = |error: serde_json::Error| EdgeProblem::Hif(error.to_string().replace('`', "\""));
    let File { incidences, nodes, edges } = serde_json::from_slice(text).map_err(problem)?;
    let (mut rows, mut notes) = (Rows::default(), Vec::new());
    if incidences.iter().any(|incidence| incidence.weight.is_some_and(|weight| weight != 1.0)) {
        notes.push("the weights of its incidences are not used: each counts once".into());
    }
    if incidences.iter().any(|incidence| incidence.direction.is_some()) {
        notes.push("its directions are not used: heads and tails are members alike".into());
    }
    for Incidence { edge, node, .. } in incidences {
        let fields = [rows.name(&edge.0), rows.name(&node.0)];
        rows.fields.extend(fields);
        rows.end_row();
    }
    let labels = rows.join_by_label();
    let weighted = edges.iter().filter_map(|edge| Some((rows.name(&edge.edge.0), edge.weight?)));
    let weights: HashMap<u32, f64> = weighted.collect();
    let weight = |label| weights.get(label).copied().unwrap_or(1.0);
    let weights = (!weights.is_empty()).then(|| labels.iter().map(weight).collect());
    let isolated: Vec<u32> = nodes.iter().map(|node| rows.name(&node.node.0)).collect();
    Ok(EdgeList { weights, notes, ..rows.into_edges(Some(&labels), &isolated) })
}
