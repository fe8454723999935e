//! Repeats, which are independent samples only as far as chance explains them.
//!
//! The rest come together, as in a log of contacts, a file that lists each edge both ways, or a word
//! that comes in bursts.

use rayon::prelude::*;

use super::hypergraph::Edges;

/// Groups that are to explain the repeats.
pub(super) struct Laws<'a, F> {
    /// Each group's share of the edges.
    pub(super) shares: &'a [f64],
    /// The chance that a member of an edge is some node, in some group.
    pub(super) chance: F,
}

impl<F: Fn(usize, usize) -> f64 + Sync> Laws<'_, F> {
    /// The chance that an edge of their size has these `members`, if they are drawn with or without
    /// replacement.
    fn of(&self, members: &[u32], are_replaced: bool) -> f64 {
        let in_group = |(group, share): (usize, &f64)| {
            let (mut product, mut left) = (*share, 1.0);
            let copies = members.chunk_by(|a, b| a == b).flat_map(|run| run.iter().zip(1..));
            for ((&node, copy), place) in copies.zip(1..) {
                let chance = (self.chance)(node as usize, group).max(0.0);
                product *= (chance / left).clamp(0.0, 1.0) * f64::from(place) / f64::from(copy);
                left = (left - if are_replaced { 0.0 } else { chance }).max(f64::EPSILON);
            }
            product
        };
        self.shares.iter().enumerate().map(in_group).sum()
    }
}

/// The standard deviation of each edge's weight: that of independent repeats, raised as far as the
/// weights around it scatter more than that about what the `laws` expect.
pub(super) fn deviations(
    edges: &Edges,
    laws: &Laws<impl Fn(usize, usize) -> f64 + Sync>,
) -> Vec<f32> {
    let mut deviations = edges.independent_deviations();
    let is_repeated = |edge| edges.are_counts && f64::from(edges.weights[edge]) * edges.unit > 1.5;
    let mut has_repeats = vec![false; edges.nodes];
    for (_, members) in edges.iter().filter(|&(edge, _)| is_repeated(edge)) {
        members.iter().for_each(|&node| has_repeats[node as usize] = true);
    }
    if !has_repeats.contains(&true) {
        return deviations;
    }
    let mut excess = Vec::with_capacity(deviations.len());
    for batches in edges.batches.chunk_by(|a, b| a.size == b.size) {
        let same_size = excess.len()..excess.len() + batches.iter().map(|b| b.count).sum::<usize>();
        if !same_size.clone().any(is_repeated) {
            excess.resize(same_size.end, 0.0);
            continue;
        }
        let all: f64 = edges.weights[same_size].iter().map(|&weight| f64::from(weight)).sum();
        let of_edge = |(edge, members): (usize, &[u32])| {
            if !members.iter().any(|&node| has_repeats[node as usize]) {
                return 0.0;
            }
            let expected = all * laws.of(members, edges.repeats_nodes);
            scatter(edges.weights[edge], expected as f32) - deviations[edge].powi(2)
        };
        excess.par_extend(batches.par_iter().flat_map_iter(|batch| edges.of(batch).map(of_edge)));
    }

    // Chance alone gives some edges an excess, but takes as much from the others at the same nodes.
    let net = edges.node_sums(|edge| excess[edge], |_| 1.0);
    let gross = edges.node_sums(|edge| excess[edge].max(0.0), |_| 1.0);
    for (edge, members) in edges.iter().filter(|&(edge, _)| excess[edge] > 0.0) {
        let sum = |sums: &[f64]| members.iter().map(|&node| sums[node as usize]).sum::<f64>();
        let unexplained = (sum(&net) / sum(&gross)).max(0.0) as f32;
        deviations[edge] = (deviations[edge].powi(2) + unexplained * excess[edge]).sqrt();
    }
    deviations
}

/// An estimate of the variance of a weight w with the mean μ, which is 0 for the edges that never
/// occur. w (w - μ) has no bias whatever the bursts are like. Near μ it would be far noisier than
/// (w - μ)², so there a deviation upwards also stands for one downwards.
fn scatter(weight: f32, expected: f32) -> f32 {
    let above = (weight - expected).max(0.0);
    above * weight.min(2.0 * above)
}

/// The diagonal of M₂: each node's pairs with itself. Empty if no edge repeats a node.
pub(super) fn own_pairs(edges: &Edges) -> Vec<f64> {
    if !edges.repeats_nodes {
        return Vec::new();
    }
    edges.sum_by_node(|batch, pairs| {
        for (edge, members) in edges.of(batch) {
            for run in members.chunk_by(|a, b| a == b).filter(|run| run.len() > 1) {
                let share = (run.len() * (run.len() - 1)) as f64 / (batch.size - 1) as f64;
                pairs[run[0] as usize] += f64::from(edges.weights[edge]) * share;
            }
        }
    })
}

/// For each node, the share of those `pairs` that chance does not explain.
pub(super) fn bursts(pairs: &[f64], degrees: &[f64]) -> Vec<f32> {
    let total: f64 = degrees.iter().sum();
    let excess = |(pairs, degree): (&f64, &f64)| (1.0 - degree * degree / total / pairs).max(0.0);
    pairs.iter().zip(degrees).map(|node| excess(node) as f32).collect()
}
