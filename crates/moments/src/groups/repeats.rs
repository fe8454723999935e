//! Repeats, which are independent samples only as far as chance explains them.
//!
//! The rest come together, as in a file that lists each edge both ways, or a word that comes in bursts.

use super::hypergraph::Edges;

/// The rarest edges, as a share of all, that may stand out by their repeats alone.
const RARE: f64 = 0.01;
/// Repeats that this share of the edges have are noise wherever they occur.
const COMMON: f64 = 0.1;
/// Rarer ones are noise up to this share of their nodes' other edges.
const AMONG_OTHERS: f64 = 0.25;

/// The standard deviation of each edge's weight, where repeats come together.
pub(super) struct Deviations {
    pub(super) whole: Vec<f32>,
    /// Without the bursts among nodes that have little else. Each of those would have an eigenvalue of
    /// its own, and the highest would lift the floor over the groups of all other nodes.
    pub(super) for_floor: Vec<f32>,
}

impl Deviations {
    pub(super) fn new(edges: &Edges, degrees: &[f64]) -> Self {
        let (mut whole, mut for_floor) = (edges.deviations(), edges.deviations());
        let count = |edge: usize| f64::from(edges.weights[edge]) * edges.unit;
        let mut repeated: Vec<f64> = (0..whole.len()).map(count).filter(|&c| c > 1.5).collect();
        let [usual, common] = [RARE, COMMON].map(|share| {
            let place = (share * whole.len() as f64) as usize;
            if place >= repeated.len() || !edges.are_counts {
                return 1.0;
            }
            *repeated.select_nth_unstable_by(place, |a, b| b.total_cmp(a)).1
        });
        let total: f64 = degrees.iter().sum();
        for batches in edges.batches.chunk_by(|a, b| a.size == b.size).filter(|_| usual > 1.0) {
            let same_size = || batches.iter().flat_map(|batch| edges.of(batch));
            let all: f64 = same_size().map(|(edge, _)| count(edge)).sum();
            for (edge, members) in same_size().filter(|&(edge, _)| count(edge) > 1.5) {
                // The multinomial law of the members, were there no groups.
                let runs = members.chunk_by(|a, b| a == b).flat_map(|run| run.iter().zip(1..));
                let factor = |((&node, copy), place): ((&u32, u32), u32)| {
                    degrees[node as usize] / total * f64::from(place) / f64::from(copy)
                };
                let expected = all * runs.zip(1..).map(factor).product::<f64>();
                let together = (1.0 + (count(edge) - 1.0) / (1.0 + expected)).min(usual);
                whole[edge] *= together.sqrt() as f32;

                let degree: f64 = members.iter().map(|&node| degrees[node as usize]).sum();
                let others = degree * edges.unit / members.len() as f64 - count(edge);
                let most = common.max((AMONG_OTHERS * others).powi(2) / count(edge));
                for_floor[edge] *= together.min(most).sqrt() as f32;
            }
        }
        Self { whole, for_floor }
    }
}

/// For each node, the share of its pairs with itself that chance does not explain.
pub(super) fn bursts(edges: &Edges, degrees: &[f64]) -> Vec<f32> {
    if !edges.repeats_nodes {
        return Vec::new();
    }
    let pairs = edges.sum_by_node(|batch, pairs| {
        for (edge, members) in edges.of(batch) {
            for run in members.chunk_by(|a, b| a == b).filter(|run| run.len() > 1) {
                let share = (run.len() * (run.len() - 1)) as f64 / (batch.size - 1) as f64;
                pairs[run[0] as usize] += f64::from(edges.weights[edge]) * share;
            }
        }
    });
    let total: f64 = degrees.iter().sum();
    let excess = |(pairs, degree): (&f64, &f64)| (1.0 - degree * degree / total / pairs).max(0.0);
    pairs.iter().zip(degrees).map(|node| excess(node) as f32).collect()
}
