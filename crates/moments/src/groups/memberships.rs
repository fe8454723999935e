//! What can be said of each node, of a pair of nodes, and of an edge.

use inference::{Interval, Level};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tensor_core::{Vectors, dot};

use super::Hypergraph;
use crate::algebra::Block;

/// The most that the groups may fall short of a node's degree, as a factor, before its edges count
/// for less: they then lie where no group reaches.
const UNEXPLAINED: f64 = 2.0;

/// The share of each node's edges that belong to each group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memberships {
    /// A vector for each node, which sums to 1.
    pub estimates: Vectors,
    /// The variances from the replicates, in the same order; `None` without replicates.
    variances: Option<Vec<f32>>,
    /// The number of independent edges behind each node's estimates.
    evidence: Vec<f64>,
    /// The groups' shares of the edges that lie in any.
    shares: Vec<f64>,
    quantile: f64,
    /// The reach of a one-sided bound, over that of an interval.
    one_sided: f64,
}

/// Whether two nodes have the same main group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Each has a main group, and it is the same.
    Same,
    /// No group could be the main group of both.
    Different,
    /// The data cannot tell, or show no groups at all.
    Undecided,
}

/// What two nodes have in common.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pair {
    /// The chance that an edge of each lies in one group. Without replicates, only its estimate is
    /// a number.
    pub together: Interval,
    /// Whether their main group is the same.
    pub verdict: Verdict,
}

/// What is known of each node before the groups are.
pub(super) struct Nodes<'a> {
    pub(super) degrees: &'a [f64],
    pub(super) masses: &'a [f32],
    /// The variance of each degree.
    pub(super) variances: &'a [f64],
}

impl Memberships {
    /// From each node's expected `degrees` in the groups, over its mass.
    pub(super) fn new(
        degrees: &Block,
        nodes: &Nodes,
        shares: &[f64],
        variances: Option<Vec<f32>>,
        (level, quantile): (Level, f64),
    ) -> Self {
        let total: f64 = shares.iter().sum();
        let shares: Vec<f64> = shares.iter().map(|share| share / total).collect();
        let mut estimates = Vectors::zeros(degrees.columns, degrees.rows());
        let rows = estimates.as_flat_mut().par_chunks_mut(degrees.columns).with_min_len(1024);
        let evidence = rows.enumerate().map(|(node, row)| {
            degrees.row(node, row);
            let (fitted, degree) = (row.iter().sum::<f64>(), nodes.degrees[node]);
            let explained = explained(fitted * f64::from(nodes.masses[node]), degree);
            if explained <= degree * f64::from(f32::EPSILON) {
                row.copy_from_slice(&shares);
                return 0.0;
            }
            row.iter_mut().for_each(|x| *x /= fitted);
            project_on_simplex(row);
            explained * degree / nodes.variances[node]
        });
        let evidence = evidence.collect();
        let one_sided = Level::new(2.0 * level.coverage() - 1.0).map_or(0.0, Level::quantile)
            / level.quantile();
        Self { estimates, variances, evidence, shares, quantile, one_sided }
    }

    /// Whether there were replicates.
    pub fn has_intervals(&self) -> bool {
        self.variances.is_some()
    }

    /// The interval of one membership. Without replicates, only its estimate is a number.
    pub fn interval(&self, node: usize, group: usize) -> Interval {
        self.reported(self.score_interval(node, group))
    }

    fn reported(&self, interval: Interval) -> Interval {
        let unknown = Interval { se: f64::NAN, low: f64::NAN, high: f64::NAN, ..interval };
        if self.has_intervals() { interval } else { unknown }
    }

    /// The θ with (estimate - θ)² ≤ z² (θ (1 - θ) / edges + the rest of the variance). As in
    /// Wilson's interval, the part that comes from which groups the node's edges happened to pick is
    /// taken at θ, so the interval does not collapse at 0 or 1.
    fn score_interval(&self, node: usize, group: usize) -> Interval {
        let (estimate, edges) = (self.estimates[node][group], self.evidence[node]);
        if self.shares.len() == 1 {
            return Interval { estimate, se: 0.0, low: 1.0, high: 1.0 };
        }
        if edges == 0.0 {
            return Interval { estimate, se: 0.5, low: 0.0, high: 1.0 };
        }
        let binomial = estimate * (1.0 - estimate) / edges;
        let place = node * self.shares.len() + group;
        let variance =
            self.variances.as_ref().map_or(0.0, |all| f64::from(all[place])).max(binomial);
        let (z, pull) = (self.quantile, self.quantile.powi(2) / edges);
        let centre = (estimate + pull / 2.0) / (1.0 + pull);
        let spread = z * z * (variance + pull * (variance - binomial)) + pull * pull / 4.0;
        let reach = spread.sqrt() / (1.0 + pull);
        let (low, high) =
            ((centre - reach).clamp(0.0, estimate), (centre + reach).clamp(estimate, 1.0));
        Interval { estimate, se: variance.sqrt().min(0.5), low, high }
    }

    /// The group of a node's largest membership.
    pub fn likeliest(&self, node: usize) -> usize {
        first_largest(&self.estimates[node])
    }

    /// The likeliest group, and those that a one-sided test cannot put below it.
    fn contenders(&self, node: usize) -> impl Iterator<Item = usize> {
        let first = self.score_interval(node, self.likeliest(node));
        (0..self.shares.len()).filter(move |&group| {
            let other = self.score_interval(node, group);
            let (down, up) = (first.estimate - first.low, other.high - other.estimate);
            // Two equal shares of a whole have this negative correlation.
            let tie = (first.estimate + other.estimate) / 2.0;
            let opposition = (tie / (1.0 - tie)).min(1.0);
            let reach = (down * down + up * up + 2.0 * opposition * down * up).sqrt();
            first.estimate - other.estimate <= self.one_sided * reach
        })
    }

    /// A node's main group, if it leads every other at the level of the intervals. Without
    /// replicates, that test allows only for the node's number of edges.
    pub fn main_group(&self, node: usize) -> Option<usize> {
        let mut contenders = self.contenders(node);
        let has_evidence = self.evidence[node] > 0.0;
        contenders.next().filter(|_| has_evidence && contenders.next().is_none())
    }

    /// Whether two nodes are in one group.
    pub fn pair(&self, a: usize, b: usize) -> Pair {
        let estimate = dot(&self.estimates[a], &self.estimates[b]).min(1.0);
        // Each node's own error moves the product so far, and the two errors add in squares.
        let reach = |sign: f64| self.reach(a, b, sign).hypot(self.reach(b, a, sign));
        let (mut low, mut high) =
            ((estimate - reach(-1.0)).max(0.0), (estimate + reach(1.0)).min(1.0));
        if self.shares.len() > 1 && self.evidence[a].max(self.evidence[b]) == 0.0 {
            (low, high) = (0.0, 1.0);
        }
        let se = (high - low) / (2.0 * self.quantile);
        let verdict = match (self.main_group(a), self.main_group(b)) {
            _ if self.shares.len() == 1 => Verdict::Undecided,
            (Some(first), Some(second)) if first == second => Verdict::Same,
            _ if self.contenders(a).all(|c| self.contenders(b).all(|d| c != d)) => {
                Verdict::Different
            }
            _ => Verdict::Undecided,
        };
        Pair { together: self.reported(Interval { estimate, se, low, high }), verdict }
    }

    /// How far the product of two nodes' memberships can move in the direction of `sign`, as those
    /// of `moved` range over their intervals and keep their sum.
    fn reach(&self, moved: usize, held: usize, sign: f64) -> f64 {
        let gains = &self.estimates[held];
        let mut groups: Vec<_> =
            (0..gains.len()).map(|c| (sign * gains[c], self.score_interval(moved, c))).collect();
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut spare: f64 = groups.iter().map(|(_, share)| share.estimate - share.low).sum();
        let gain = |(gain, share): &(f64, Interval)| {
            let taken = spare.min(share.high - share.low);
            spare -= taken;
            gain * (share.low + taken - share.estimate)
        };
        groups.iter().map(gain).sum::<f64>().max(0.0)
    }

    /// The nodes that say most about a group: those that add most to the divergence of its law from
    /// that of all edges.
    pub fn top(&self, group: usize, count: usize) -> Vec<usize> {
        let total: f64 = self.evidence.iter().sum();
        let memberships = || self.estimates.iter().map(|row| row[group]).zip(&self.evidence);
        let mean = memberships().map(|(share, edges)| share * edges).sum::<f64>() / total;
        let is_alone = self.shares.len() == 1;
        let mut scores: Vec<(f64, usize)> = (memberships().zip(0..))
            .filter(|&((share, &edges), _)| edges > 0.0 && (share > mean || is_alone))
            .map(|((share, edges), node)| {
                (edges * if is_alone { 1.0 } else { share * (share / mean).ln() }, node)
            })
            .collect();
        let order = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        if scores.len() > count {
            scores.select_nth_unstable_by(count, order);
            scores.truncate(count);
        }
        scores.sort_by(order);
        scores.into_iter().map(|(_, node)| node).collect()
    }

    /// The likeliest group of each edge; `None` if nothing is known of any of its nodes. The edges
    /// need not be those that were fitted, but their nodes must be numbered alike.
    pub fn assign(&self, edges: &Hypergraph) -> Vec<Option<u32>> {
        self.judge(edges, |scores, is_known| is_known.then(|| first_largest(scores) as u32))
    }

    /// For each of such `edges`, the chance of each group, were its members drawn independently.
    pub fn chances(&self, edges: &Hypergraph) -> Vectors {
        let rows = self.judge(edges, |scores, _| {
            let largest = scores[first_largest(scores)];
            let odds = scores.iter().map(|score| f64::from(score - largest).exp());
            let total: f64 = odds.clone().sum();
            odds.map(|odds| odds / total).collect::<Vec<_>>()
        });
        Vectors::from_rows(self.shares.len(), &rows)
    }

    /// A `verdict` on each edge, from the log odds of the groups and whether any member is known.
    fn judge<T: Send>(
        &self,
        edges: &Hypergraph,
        verdict: impl Fn(&[f32], bool) -> T + Sync,
    ) -> Vec<T> {
        let groups = self.shares.len();
        let mut means = vec![f64::MIN_POSITIVE; groups];
        for (row, &edges) in self.estimates.iter().zip(&self.evidence) {
            tensor_core::add_scaled(&mut means, edges, row);
        }
        let total: f64 = means.iter().sum();
        // The log of each group's law over the common one, with one edge's worth of that mixed in.
        let mut odds = vec![0f32; self.estimates.as_flat().len()];
        odds.par_chunks_mut(groups).with_min_len(1024).enumerate().for_each(|(node, odds)| {
            let edges = self.evidence[node];
            for ((odds, share), mean) in odds.iter_mut().zip(&self.estimates[node]).zip(&means) {
                *odds = (((edges * share * total / mean + 1.0) / (edges + 1.0)) as f32).ln();
            }
        });
        let priors: Vec<f32> = self.shares.iter().map(|&share| (share as f32).ln()).collect();
        let judge = |scores: &mut Vec<f32>, edge: usize| {
            scores.copy_from_slice(&priors);
            let members = edges.edge(edge);
            for &node in members {
                tensor_core::add_scaled(scores, 1.0, &odds[node as usize * groups..][..groups]);
            }
            let is_known = members.iter().any(|&node| self.evidence[node as usize] > 0.0);
            verdict(scores, is_known)
        };
        let edges = (0..edges.ends.len()).into_par_iter().with_min_len(256);
        edges.map_init(|| priors.clone(), judge).collect()
    }
}

/// The part of a node's `degree` that lies where the groups reach, if they give it a `fitted` one.
pub(super) fn explained(fitted: f64, degree: f64) -> f64 {
    (UNEXPLAINED * fitted).clamp(0.0, degree)
}

fn first_largest<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, place| if values[place] > values[best] { place } else { best })
}

/// Moves shares that sum to 1 to the nearest that are also not negative.
pub(super) fn project_on_simplex(shares: &mut [f64]) {
    let (mut cut, mut kept) = (0.0, usize::MAX);
    loop {
        let above = shares.iter().filter(|&&share| share > cut);
        let (count, sum) = above.fold((0, 0.0), |(count, sum), share| (count + 1, sum + share));
        if count >= kept || count == 0 {
            break;
        }
        (cut, kept) = ((sum - 1.0) / count as f64, count);
    }
    shares.iter_mut().for_each(|share| *share = (*share - cut).clamp(0.0, 1.0));
}
