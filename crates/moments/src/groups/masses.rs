//! The masses that scale the second moment: each node's degree, padded by the mean degree.
//!
//! Any masses keep the model, so they are chosen for the noise. Without the padding, a few edges among
//! nodes that have no others would have the top eigenvalue. Three kinds of node need more of it, lest
//! their noise lift the floor over the groups of all the rest:
//!
//! - The padding counts samples, each as heavy as they are at that node, so a burst is like one edge.
//! - The nodes of a small knot meet the same few others again and again, which makes their rows of M₂
//!   loud. The padding grows with that loudness.
//! - Random signs do not cancel the pairs of a node with itself, so those pad it too.

use super::{
    hypergraph::{Edges, mix},
    pairs::Scatter,
};
use crate::algebra::{LANES, Line, Panel};

/// A row is loud above this many times the median. Sixteen probes read so much too high in 9% of rows.
const LOUD: f64 = 1.5;
/// The most samples that loudness adds. A group whose nodes have many more is no small knot.
const MOST_ADDED: f64 = 16.0;
/// A node's pairs with itself count so many times, which keeps their eigenvalue below one over that.
const OWN_PAIRS: f64 = 4.0;

/// For nodes with these `degrees` and `own_pairs`, in edges whose weights have these `deviations`.
pub(super) fn masses(
    edges: &Edges,
    degrees: &[f64],
    own_pairs: &[f64],
    deviations: &[f32],
) -> Vec<f32> {
    let variances = edges.degrees(|edge| deviations[edge].powi(2));
    let energies = row_energies(edges);
    let joined = || (0..edges.nodes).filter(|&i| variances[i] > 0.0);
    let samples = joined().map(|i| degrees[i].powi(2) / variances[i]).sum::<f64>();
    let loudness = |i: usize| f64::from(energies[i]) / variances[i];
    let mut all: Vec<f64> = joined().map(loudness).collect();
    if all.is_empty() {
        return vec![1.0; edges.nodes];
    }
    let (mean, middle) = (samples / all.len() as f64, all.len() / 2);
    let loud = LOUD * *all.select_nth_unstable_by(middle, f64::total_cmp).1;
    let mass = |i: usize| {
        if variances[i] == 0.0 {
            return mean;
        }
        let padding = (mean * loudness(i) / loud).max(mean).min(mean + MOST_ADDED);
        degrees[i]
            + padding * variances[i] / degrees[i]
            + OWN_PAIRS * own_pairs.get(i).unwrap_or(&0.0)
    };
    (0..edges.nodes).map(|i| mass(i) as f32).collect()
}

/// Sixteen signs for a node, as if at random.
pub(super) fn probes(node: usize) -> Line {
    let bits = mix(node as u64);
    Line::from_fn(|lane| (bits >> lane & 1) as f64 * 2.0 - 1.0)
}

/// The sum of squares of each row of M₂, from its products with random signs.
fn row_energies(edges: &Edges) -> Vec<f32> {
    let (mut signs, mut images) = (Panel::zeros(edges.nodes), Panel::zeros(edges.nodes));
    signs.update(|i, _| probes(i));
    let weight = |edge: usize| edges.weights[edge];
    Scatter::parallel(edges).run(&weight, &signs, &mut images, |_, sum, _| sum * sum);
    images.iter().map(|squares| squares.0.iter().sum::<f32>() / LANES as f32).collect()
}
